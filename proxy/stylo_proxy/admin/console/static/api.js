// The token stays in this tab, and is sent only as a header, so no other site can ride on it.

const KEY = "stylo-token";

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

/** Throws an Error with the server's `status`, `code`, `message` and `line`. */
export async function call(method, path, body, etag) {
  const headers = { Authorization: `Bearer ${token.get()}` };
  if (body) headers["Content-Type"] = "application/json";
  if (etag) headers["If-Match"] = etag;
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw Object.assign(new Error("Stylo does not answer; check that it is running"), { code: "unreachable" });
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) dispatchEvent(new Event("stylo:refused"));
  throw Object.assign(new Error(`the admin listener answered ${response.status}`), answer, { status: response.status });
}

export const api = (method, path, ...rest) => call(method, `/api/v1/${path}`, ...rest);
export const get = (path) => api("GET", path);
export const templatePath = (host) => `templates/${encodeURIComponent(host)}`;
