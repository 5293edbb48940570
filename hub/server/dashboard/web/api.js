import { address } from "./address.js";

export async function get(segments, query, signal) {
  const response = await fetch(address(["api", "v1", ...segments], query), { signal }).catch(() => {
    throw new Error("the hub cannot be reached");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  throw Object.assign(new Error(body?.message ?? `the answer has status ${response.status}, and is not the hub's`), {
    status: response.status,
  });
}

export async function post(route, form) {
  const response = await fetch(`/auth/${route}`, { method: "POST", body: new URLSearchParams(form) });
  if (!response.ok) throw new Error((await response.text()).trim());
}
