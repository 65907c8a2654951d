// Talks to the server. URLs are relative, so that a proxy may put the server under any path.

const sessionKey = "envhost-session";

class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function send(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw options.signal?.aborted
      ? error
      : new ApiError("offline", "envhost does not answer. Check that it is still running.");
  });
  const answer = await response
    .json()
    .catch(() => ({ code: "offline", message: `The answer was cut off (${response.status}).` }));
  if (!response.ok || answer.code === "offline") {
    throw new ApiError(response.status === 401 ? "signed_out" : answer.code, answer.message);
  }
  return answer;
}

/** @param {string} code of a one-time link */
export async function signIn(code) {
  localStorage.setItem(sessionKey, (await send("session", { method: "POST", body: code })).token);
}

/**
 * @param {string[]} segments of the path under /v1/environments
 * @param {RequestInit} options
 */
async function request(segments, options) {
  try {
    return await send(["../v1/environments", ...segments.map(encodeURIComponent)].join("/"), {
      ...options,
      headers: { Authorization: `Bearer ${localStorage.getItem(sessionKey)}` },
    });
  } catch (error) {
    if (hasCode(error, "signed_out")) dispatchEvent(new Event("signedout"));
    throw error;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export function hasCode(error, code) {
  return error instanceof ApiError && error.code === code;
}

/** @returns {Promise<Fleet>} */
export function listEnvironments() {
  return request([], {});
}

/**
 * @param {string} environment
 * @param {number} port
 * @returns {Promise<{url: string}>}
 */
export function linkToPort(environment, port) {
  return request([environment, "ports", String(port)], {});
}

/**
 * @template {keyof Results} Name
 * @param {string} environment
 * @param {Name} operation
 * @param {object} values
 * @param {AbortSignal} [signal]
 * @returns {Promise<Results[Name]>}
 */
export function call(environment, operation, values, signal) {
  return request([environment, operation], {
    method: "POST",
    body: JSON.stringify(values),
    signal,
  });
}

/**
 * Runs `work` at once, and again `ms` after each end while the page is visible. The event
 * "changed" on the window cuts the wait short.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} work
 */
export async function poll(ms, signal, work) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    if (isFirst || !document.hidden) await work();
    await new Promise((resume) => {
      const wait = AbortSignal.timeout(ms);
      addEventListener("changed", resume, { signal: wait });
      setTimeout(resume, ms);
    });
  }
}
