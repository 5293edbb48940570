// Calls the hub's JSON API and its sign-in routes.
import { buildUrl } from "./address.js";

// get returns the JSON of a route below /api/v1. If the hub has responded with a failure, the thrown error has its
// status.
export async function get(segments, query, signal) {
  const response = await fetch(buildUrl(["api", "v1", ...segments], query), { signal }).catch(() => {
    throw new Error("the hub cannot be reached");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  throw Object.assign(new Error(body?.message ?? `the answer has status ${response.status}, and is not the hub's`), {
    status: response.status,
  });
}

// post sends a form to a route below /auth. On a failure, it throws the text of the response.
export async function post(route, form) {
  const response = await fetch(`/auth/${route}`, { method: "POST", body: new URLSearchParams(form) });
  if (!response.ok) throw new Error((await response.text()).trim());
}
