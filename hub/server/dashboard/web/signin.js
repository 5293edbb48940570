// The sign-in form, and signing in through a link.
import { buildUrl } from "./address.js";
import { post } from "./api.js";
import { h, setChildren } from "./dom.js";
import { input, notice } from "./parts.js";

// After a failed single sign-on, the hub redirects to /#login=KEY, with one of these keys.
const loginProblems = new Map([
  ["expired", "the login took too long, or was begun in another browser: try again"],
  ["failed", "the login has failed: the hub's log says why"],
]);

// signInFromFragment signs in with the token in a link's #token= fragment, which a browser never sends to a server
// or its log. It removes the fragment from the URL. It returns a message if that sign-in, or a single sign-on
// before it, has failed.
export async function signInFromFragment() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname + location.search);
  if (!fragment.has("token")) return loginProblems.get(fragment.get("login"));
  return post("token", { token: fragment.get("token") }).catch((error) => error.message);
}

export function signInView(session, problem, onSignedIn) {
  const alertArea = h("div", { role: "alert" }, problem && notice("Failing", problem));
  const onsubmit = (event) => {
    event.preventDefault();
    post("token", new FormData(event.target)).then(onSignedIn, (error) =>
      setChildren(alertArea, notice("Failing", error.message)),
    );
  };
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.faint", "You see what your roles on the hub cluster let you see."),
    alertArea,
    session.oidc &&
      h(
        "a.button.primary",
        { href: buildUrl(["auth", "login"], { next: location.pathname + location.search }) },
        "Sign in with single sign-on",
      ),
    input("A token of the hub cluster", "token", {}, { type: "password", required: true }),
    h(session.oidc ? "button" : "button.primary", "Sign in with the token"),
    h("p.faint", "For a ServiceAccount: ", h("code", "kubectl create token NAME")),
  );
}
