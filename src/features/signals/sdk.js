// Pathrule Signals. `pathrule signals sdk js` writes this file, and replaces it when run again.
//
// No function here throws or waits. Repeats are counted, not queued, and at most 100 different reports are held.

const SERVER = "SERVER_URL";
/** Where this file is in the repository, which tells the other files' paths from a stack. */
const OWN = "OWN_PATH";
const MAX_HELD = 100;
const MAX_TEXT = 500;
const FLUSH_MS = 2_000;
/** Also the longest that it keeps a process from exiting. */
const TIMEOUT_MS = 1_500;
const MAX_PAUSE_MS = 3_600_000;

/** @typedef {{ kind: string, name: string, message: string, path: string, count: number }} Report */
/** @typedef {{ key?: string, release?: string, server?: string }} Settings */
/** @typedef {{ path?: string }} Where From the top of the repository. The default comes from the stack. */

/** @typedef {{ status: number, retryAfter?: string | null, mayHaveArrived?: boolean }} Answer */

/** @type {Answer} */
const NO_ANSWER = { status: 0 };

/** @type {Map<string, Report>} */
let held = new Map();
/** @type {Settings} */
let settings = {};
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
/** @type {Promise<void> | undefined} The next send, while it waits for the one under way. */
let queued;
let sending = Promise.resolve();
let [owesGreeting, failures, pausedUntil] = [false, 0, 0];

/**
 * Call it once, at the start. Without a key, everything does nothing.
 * @param {Settings} [given] The defaults are `PATHRULE_SIGNALS_KEY` and `PATHRULE_RELEASE`.
 */
export function init(given) {
  try {
    const env = globalThis.process?.env ?? {};
    settings = {
      key: given?.key ?? env.PATHRULE_SIGNALS_KEY,
      release: given?.release ?? env.PATHRULE_RELEASE,
      server: given?.server ?? SERVER,
    };
    owesGreeting = Boolean(settings.release);
    globalThis.process?.off?.("beforeExit", flush).on("beforeExit", flush);
    schedule();
  } catch {}
}

/**
 * @param {unknown} error
 * @param {Where} [where]
 */
export function captureError(error, where) {
  hold("error", where, () => {
    const { name, message, stack } = Object(error);
    // A stack starts with the message, whose lines could pass for frames.
    return message === undefined ? ["", error] : [name, message, String(stack).replace(String(message), "")];
  });
}

/**
 * @param {string} name
 * @param {Where & { message?: string }} [where]
 */
export function captureEvent(name, where) {
  hold("event", where, () => [name, where?.message]);
}

/**
 * @param {string} text
 * @param {Where} [where]
 */
export function captureFeedback(text, where) {
  hold("feedback", where, () => ["", text]);
}

/**
 * Says that the code here has worked, which is the evidence for a fix.
 * @param {Where} [where]
 */
export function ok(where) {
  hold("ok", where, () => []);
}

/** Sends what is held. Await it before `process.exit()`, or at the end of a serverless call. */
export function flush() {
  if (!queued && (held.size > 0 || owesGreeting)) {
    queued = sending.then(send);
    sending = queued;
  }
  return sending;
}

/**
 * @param {string} kind
 * @param {Where | undefined} where
 * @param {() => unknown[]} describe Gives the name, the message and any stack.
 */
function hold(kind, where, describe) {
  try {
    if (!settings.key) return;
    const [name, message, stack] = describe();
    const path = where?.path ?? (pathIn(stack) || pathIn(new Error().stack));
    add({ kind, name: cut(name), message: cut(message), path: cut(path), count: 1 });
    schedule();
  } catch {}
}

/** @param {unknown} value */
function cut(value) {
  // Copied, since a slice would keep the whole string alive. Half a pair of surrogates is not valid JSON.
  return Array.from(String(value ?? "").slice(0, MAX_TEXT), (one) =>
    /^[\ud800-\udfff]$/.test(one) ? "?" : one,
  ).join("");
}

/** @param {Report} report */
function add(report) {
  const shape = report.message.replace(/[\w.+-]*[\d@][\w.@-]*/g, (value, at, all) =>
    /(status|HTTP|code) $/.test(all.slice(0, at)) ? value : "",
  );
  const key = [report.kind, report.name, report.path, shape].join("\n");
  const same = held.get(key);
  if (same) same.count += report.count;
  else if (held.size < MAX_HELD) held.set(key, report);
}

/**
 * The innermost frame that is in the repository.
 * @param {unknown} stack
 */
function pathIn(stack) {
  const own = decodeURIComponent(new URL(import.meta.url).pathname);
  const top = own.endsWith(OWN) ? own.slice(0, -OWN.length) : globalThis.process?.cwd?.();
  if (typeof stack !== "string" || top === undefined) return "";
  for (const line of stack.slice(-20_000).split("\n")) {
    const found = /^\s+at (?:async )?(?:.*? \()?(.+?):\d+:\d+\)?$/.exec(line.slice(0, 1_000))?.[1] ?? "";
    const file = found.startsWith("file:")
      ? decodeURIComponent(new URL(found).pathname)
      : found.replaceAll("\\", "/").replace(/^(?=\w:)/, "/");
    if (file.startsWith(`${top}/`) && file !== own && !file.includes("/node_modules/"))
      return file.slice(top.length);
  }
  return "";
}

function schedule() {
  if (timer || !settings.key) return;
  timer = setTimeout(
    () => {
      timer = undefined;
      flush();
    },
    Math.max(FLUSH_MS, pausedUntil - Date.now()),
  );
  timer.unref?.();
}

async function send() {
  queued = undefined;
  if (!settings.key || (held.size === 0 && !owesGreeting)) return;
  if (Date.now() < pausedUntil) return schedule();
  const signals = [...held.values()];
  held = new Map();
  const { status, retryAfter, mayHaveArrived } = await post(signals).catch(() => NO_ANSWER);
  // One that is refused as malformed would be refused again.
  const [isTaken, asked] = [[204, 400, 413].includes(status), Number(retryAfter) * 1_000];
  failures = isTaken ? 0 : failures + 1;
  if (isTaken) {
    owesGreeting = false;
    return;
  }
  pausedUntil = Date.now() + Math.min(asked || FLUSH_MS * 2 ** Math.min(failures - 1, 7), MAX_PAUSE_MS);
  if (!mayHaveArrived) signals.forEach(add);
  schedule();
}

/**
 * In Node a `fetch` that is aborted goes on connecting, which would keep the process from exiting.
 * @param {Report[]} signals
 * @returns {Promise<Answer>}
 */
async function post(signals) {
  const [url, release] = [`${settings.server}/ingest`, settings.release && String(settings.release)];
  const options = {
    method: "POST",
    headers: { authorization: `Bearer ${settings.key}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  const body = JSON.stringify({ release, signals });
  const http = globalThis.process?.getBuiltinModule?.(url.startsWith("https:") ? "node:https" : "node:http");
  if (!http) {
    const response = await fetch(url, { ...options, body });
    return { status: response.status, retryAfter: response.headers.get("retry-after") };
  }
  return new Promise((resolve) => {
    let mayHaveArrived = false;
    const request = /** @type {typeof import("node:http")} */ (http).request(url, options, (response) => {
      resolve({ status: response.statusCode ?? 0, retryAfter: response.headers["retry-after"] });
      response.on("error", () => {}).resume();
    });
    request.on("error", (error) =>
      resolve({ status: 0, mayHaveArrived: mayHaveArrived && error.name === "AbortError" }),
    );
    request.on("finish", () => {
      mayHaveArrived = true;
    });
    request.end(body);
  });
}
