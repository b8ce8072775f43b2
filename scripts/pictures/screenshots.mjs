// Usage: node screenshots.mjs BINARY FOLDER

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { launch } from "../../tests/clients/chromium.mjs";

/** Kind, title and path, the most used first. */
const ITEMS = [
  ["rule", "Money is integer cents", "/billing"],
  ["memory", "Refunds settle overnight", "/billing/refunds"],
  ["rule", "Never edit an applied migration", "/db/migrations"],
  ["skill", "Add an API endpoint", "/api"],
  ["rule", "Handlers return typed errors", "/api/handlers"],
  ["memory", "The cart lives in the session", "/web/cart"],
  ["rule", "Generated clients are read-only", "/generated"],
  ["memory", "Webhooks can arrive twice", "/billing/webhooks"],
  ["skill", "Release the mobile app", "/mobile"],
  ["memory", "Search is rebuilt each night", "/search"],
  ["memory", "The old checkout is still in use", "/web/legacy"],
  ["skill", "Rotate the signing key", "/ops"],
];
const DAY = 86_400_000;

const [binary, folder] = process.argv.slice(2);
const server = spawn(binary, ["serve", "--json", "--listen", "127.0.0.1:0"], {
  stdio: ["ignore", "pipe", "ignore"],
});
const [line] = await once(createInterface(server.stdout), "line");
const { url, link } = JSON.parse(line);

let seed = 7;
/** From 0 to 1, and the same in every run. */
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

/**
 * @param {string} token
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function api(token, path, body) {
  const request = {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  };
  const response = await fetch(`${url}/api/v1${path}`, request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Gives the token.
 * @param {string} invitation
 * @param {string} email
 */
async function join(invitation, email) {
  const body = new URLSearchParams({ email, org: "Example", password: "only for pictures" });
  const response = await fetch(invitation, { method: "POST", body, redirect: "manual" });
  return response.headers.getSetCookie()[0].split(/[=;]/)[1];
}

/** @param {string} client */
function trail(client) {
  return Array.from({ length: 30 }, (_, day) => day).flatMap((day) => {
    const isWeekend = [0, 6].includes(new Date(Date.now() - day * DAY).getUTCDay());
    return Array.from({ length: (isWeekend ? 4 : 32 - day / 2) * (0.5 + random() / 2) }, (_, number) => {
      const item = Math.floor(random() ** 2.5 * (ITEMS.length - 1));
      const [kind, , path] = ITEMS[item];
      const moments =
        kind === "rule" ? ["read", "read", "write", "held", "prompt", "denied"] : ["read", "prompt"];
      const moment = moments[Math.floor(random() * moments.length)];
      const at = new Date(Date.now() - day * DAY - random() * 3 * 3_600_000);
      return {
        id: `e${day}x${number}`,
        at,
        client,
        session: `${day}`,
        moment,
        item: `i${item}`,
        form: "full",
        path,
      };
    });
  });
}

try {
  const owner = await join(link, "owner@example.com");
  const org = (await api(owner, "/orgs")).items[0].id;
  const workspace = `/workspaces/${(await api(owner, "/workspaces", { org_id: org, name: "shop" })).id}`;
  const versions = ITEMS.map(([kind, title, path], number) => {
    const content = { kind, title, body: title, paths: [path] };
    return {
      item: `i${number}`,
      id: `v${number}`,
      change: "created",
      author: "example",
      at: new Date(),
      content,
    };
  });
  await api(owner, `${workspace}/changes`, {
    generation: (await api(owner, `${workspace}/feed`)).generation,
    versions,
  });
  for (const [name, client] of Object.entries({ api: "claude", web: "codex", payments: "gemini" })) {
    const email = `${name}@example.com`;
    const invitation = await api(owner, `/orgs/${org}/invitations`, { email, role: "member" });
    await api(await join(invitation.link, email), `${workspace}/activity`, { entries: trail(client) });
  }

  const browser = await launch();
  for (const [name, colorScheme] of /** @type {const} */ ([
    ["usage", "light"],
    ["activity", "dark"],
  ])) {
    const page = await browser.newPage({ colorScheme, viewport: { width: 1280, height: 760 } });
    await page.context().addCookies([{ name: "pathrule", value: owner, url }]);
    await page.goto(`${url}/orgs/${org}/${name}`);
    await page.screenshot({ path: `${folder}/${name}.png` });
  }
  await browser.close();
} finally {
  server.kill();
  await once(server, "exit");
}
