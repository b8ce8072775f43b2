// Goes through the console in Chromium, and audits each page in light, in dark and at a phone's width.
// Usage: node console.mjs FIRST_LINK BINARY [FOLDER_FOR_SCREENSHOTS]

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import axe from "axe-core";
import jsQR from "jsqr";
import { URI } from "otpauth";
import { launch } from "./chromium.mjs";

const [firstLink, binary, folder] = process.argv.slice(2);
const [server, password, markup] = [
  new URL(firstLink).origin,
  "correct horse battery",
  "<img src=x onerror=alert(1)>",
];
const [browser, faults, audited] = [await launch(), [], []];
const cli = (words, input) => execFileSync(binary, words, { input, encoding: "utf8" });

async function open() {
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  // Chromium reports the status of a refused form as an error of its own.
  page.on("console", (message) => {
    const isRefusal = /status of 40[03]/.test(message.text()) && page.expectsRefusal;
    if (["error", "warning"].includes(message.type()) && !isRefusal)
      faults.push(`${page.url()}: ${message.text()}`);
  });
  page.on("dialog", () => faults.push("a script ran"));
  page.on(
    "request",
    (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()),
  );
  return page;
}

async function audit(page, name, ...texts) {
  for (const text of texts)
    await page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
  await page.waitForLoadState();
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 375],
    ["light", 1280],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 720 });
    const { violations } = await page.evaluate(() =>
      axe.run({ preload: false, resultTypes: ["violations"] }),
    );
    for (const { id, impact, nodes } of violations) {
      if (impact !== "minor")
        faults.push(`${name}, ${colorScheme}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    }
    if ((await page.evaluate(() => document.documentElement.scrollWidth)) > width)
      faults.push(`${name} is wider than ${width}`);
    if (folder)
      await page.screenshot({
        path: `${folder}/${10 + audited.length}-${name}-${colorScheme}.png`,
        fullPage: true,
        caret: "initial",
      });
  }
  audited.push(name);
}

async function press(page, name, role = "button") {
  const loaded = page.waitForEvent("load");
  await page.getByRole(role, { name }).first().click();
  await loaded;
}
const follow = (page, name) => press(page, name, "link");

async function send(page, fields, button) {
  for (const [name, value] of Object.entries(fields))
    await page.locator(`main [name=${name}]:not([type=hidden])`).fill(value);
  await press(page, button);
}

// The first owner, and an invitation.
const owner = await open();
await owner.goto(firstLink);
await audit(owner, "found");
owner.expectsRefusal = true;
await send(
  owner,
  { org: `Acme ${markup}`, email: "owner@example.com", password, again: "another password" },
  "Continue",
);
await audit(owner, "refused", "The two passwords differ.");
owner.expectsRefusal = false;
await send(owner, { password, again: password }, "Continue");
await audit(owner, "no-workspaces", "No workspace yet");
for (const name of ["Review", "Incidents", "Activity", "Usage"]) {
  await follow(owner, name);
  await audit(owner, `no-${name.toLowerCase()}`);
}
await follow(owner, "Members");
await send(owner, { email: "mate@example.com" }, "Invite");
await audit(owner, "invitation");

// The second user joins, by keyboard alone.
const mate = await open();
await mate.goto(await owner.locator("pre").innerText());
await audit(mate, "join", markup);
for (const keys of ["", "", password, password]) {
  await mate.keyboard.press("Tab");
  await mate.keyboard.type(keys);
}
await mate.keyboard.press("Enter");
await mate.getByRole("heading", { name: "Workspaces" }).waitFor();

// Two-step sign-in, from the QR code as a camera would see it.
await follow(owner, "Back to the members");
await follow(owner, /^Account/);
await audit(owner, "account");
await follow(owner, "Set up two-step sign-in");
await send(owner, { password }, "Set up two-step sign-in");
await audit(owner, "enrol");
const photo = (await owner.locator(".qr svg").screenshot({ caret: "initial" })).toString("base64");
const [pixels, side] = await owner.evaluate(async (photo) => {
  const image = await createImageBitmap(
    new Blob([Uint8Array.from(atob(photo), (byte) => byte.charCodeAt(0))]),
  );
  const canvas = new OffscreenCanvas(image.width, image.width).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return [[...canvas.getImageData(0, 0, image.width, image.width).data], image.width];
}, photo);
const app = URI.parse(jsQR(Uint8ClampedArray.from(pixels), side, side).data);
await send(owner, { code: app.generate() }, "Turn on");
await audit(owner, "recovery-codes");
const [recovery] = (await owner.locator("pre").innerText()).split("\n");
await follow(owner, "I have saved them");
await press(owner, "Sign out");
await follow(owner, "Forgot your password?");
await audit(owner, "forgot");

// A device, approved after signing in again.
const login = spawn(binary, ["login", "--server", server, "--json"]);
const exited = once(login, "exit");
const [line] = await once(createInterface(login.stdout), "line");
await owner.goto(JSON.parse(line).verification_uri_complete);
await audit(owner, "sign-in");
await send(owner, { email: "owner@example.com", password }, "Sign in");
await audit(owner, "second-step");
await send(owner, { code: app.generate({ timestamp: Date.now() + 30_000 }) }, "Continue");
await audit(owner, "device", JSON.parse(line).user_code);
await press(owner, "Approve");
assert.deepEqual(await exited, [0, null]);

// An agent is told a rule, is stopped by it, and suggests a change to it.
const rule = {
  kind: "rule",
  title: `Cents ${markup}`,
  body: "Money is integer cents.\nNever use floats.",
  paths: ["/billing"],
  enforcement: "strict",
  checks: [{ forbid: "float" }],
};
cli(["init"]);
cli(["import", "-"], JSON.stringify(rule));
cli(["workspace", "share"]);
const tool_input = { file_path: `${process.cwd()}/billing/tax.py` };
for (const [tool_name, content] of [["Read"], ["Write", "rate: float"]]) {
  cli(
    ["hook", "claude"],
    JSON.stringify({
      hook_event_name: "PreToolUse",
      session_id: "s",
      cwd: process.cwd(),
      tool_name,
      tool_input: { ...tool_input, content },
    }),
  );
}
const [{ id }] = JSON.parse(cli(["rule", "list", "--json"])).items;
spawnSync(binary, ["rule", "edit", id, "--body", `Money is integer cents.\n${markup}`], {
  env: { ...process.env, CLAUDECODE: "1" },
});
const authorization = `Bearer ${JSON.parse(cli(["signals", "enable", "--json"])).key}`;
const signals = [{ kind: "error", name: "RangeError", message: "<b>no rate</b>", path: "/billing/tax.py" }];
await fetch(`${server}/ingest`, {
  method: "POST",
  headers: { authorization },
  body: JSON.stringify({ release: "1.0", signals }),
});
cli(["sync"]);
await follow(owner, "Go to the console");
await audit(owner, "workspaces");
await follow(owner, "Review");
await audit(owner, "review", `+${markup}`);
await press(owner, "Accept");
await audit(owner, "accepted", "Nothing waits");
await follow(owner, "Incidents");
await audit(owner, "incidents", "<b>no rate</b>");
await send(owner, { release: "1.1" }, "Watch the fix");
await audit(owner, "observing", "Watching 1.1");
await follow(owner, "Activity");
await audit(owner, "activity", "/billing/tax.py", markup);
await follow(owner, "Usage");
await audit(owner, "usage", markup);
await follow(owner, "Settings");
await audit(owner, "settings");

// A change of role needs the password and a code again.
await follow(owner, "Members");
await audit(owner, "members");
await owner.getByLabel("Role of mate@example.com", { exact: true }).selectOption("viewer");
await press(owner, "Change the role of mate");
await audit(owner, "confirm", "mate@example.com gets the role viewer");
await send(owner, { password, code: recovery }, "Change the role");
await owner.getByText("The role is changed.").waitFor();
await follow(mate, "Settings");
await audit(mate, "viewer-settings", /Your role in .* is viewer/);

// An override.
await follow(owner, "Workspaces");
await owner.locator("td a").click();
await owner.locator("select[name=subject]").selectOption("mate@example.com");
await send(owner, { path: "/billing" }, "Add the override");
await audit(owner, "workspace", "Saved.", "/billing");

// The consent page may leave for the client, which the content policy of other pages forbids.
const client = createServer((_, response) => response.end("back at the client"));
await once(client.listen(0, "127.0.0.1"), "listening");
const redirect_uris = [`http://127.0.0.1:${client.address().port}/back`];
const registered = await fetch(`${server}/oauth/register`, {
  method: "POST",
  body: JSON.stringify({ client_name: markup, redirect_uris }),
});
const { client_id } = await registered.json();
// The pair of RFC 7636, appendix B.
const [code_verifier, code_challenge] = [
  "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk",
  "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
];
await owner.goto(
  `${server}/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, code_challenge, code_challenge_method: "S256" })}`,
);
await audit(owner, "consent", markup);
await owner.getByLabel("pathrule:write").uncheck();
await press(owner, "Allow");
const code = new URL(owner.url()).searchParams.get("code");
const tokens = await fetch(`${server}/oauth/token`, {
  method: "POST",
  body: new URLSearchParams({ grant_type: "authorization_code", client_id, code, code_verifier }),
});
assert.equal((await tokens.json()).scope, "pathrule:read pathrule:activity");

// Revoking the device.
await owner.goto(`${server}/account/devices`);
await audit(owner, "devices", markup);
cli(["whoami"]);
await owner.getByRole("row").filter({ hasText: "Device" }).getByRole("button").click();
await owner.getByText("Revoked.").waitFor();
assert.equal(spawnSync(binary, ["whoami"]).status, 1);
await follow(owner, "Organisations");
await audit(owner, "organisations");

await browser.close();
client.close();
assert.deepEqual(faults, []);
console.log(JSON.stringify(audited));
