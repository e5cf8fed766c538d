// Requests to the broker's HTTP API.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class ApiError extends Error {
  /** @param {number} status 0 if nothing answered. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The broker is away or starting, or a proxy says so. */
  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }

  get isDenial() {
    return [401, 403].includes(this.status);
  }
}

/** The part from `?` on, without what is empty. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
  return text && `?${text}`;
}

/** @param {string} route @param {Query} query */
export const apiUrl = (route, query = {}) => `v1/${route}${queryString(query)}`;

/** @param {string} topic */
export const topicRoute = (topic) => `topics/${encodeURIComponent(topic)}`;

/** @param {string} url @param {AbortSignal} [signal] */
export const get = (url, signal) => request(url, { signal });

/** @param {"POST" | "PATCH" | "DELETE"} method @param {string} url @param {object} [body] */
export function send(method, url, body) {
  const headers = { "content-type": "application/json" };
  return request(url, body ? { method, headers, body: JSON.stringify(body) } : { method });
}

/** @param {string} url @param {RequestInit} options @returns {Promise<any>} */
async function request(url, options) {
  const response = await fetch(url, { ...options, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "The broker does not answer.");
  });
  const body = await response.json().catch(() => undefined);
  if (!response.ok) {
    throw new ApiError(response.status, body?.error ?? `The answer was HTTP ${response.status}.`);
  }
  if (body === undefined) throw new ApiError(0, "The broker's answer was cut off.");
  return body;
}
