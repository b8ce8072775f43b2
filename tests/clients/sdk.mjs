// Lists and calls every tool with an official SDK's client, and prints what came back.
// Usage: node sdk.mjs handshake|discover BINARY
//        node sdk.mjs handshake|discover URL COOKIE

import { connectRemotely } from "./remote.mjs";

const [generation, command, cookie] = process.argv.slice(2);
const isNewest = generation === "discover";
const { Client } = await import(
  isNewest ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js"
);
const { StdioClientTransport } = await import(
  isNewest ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js"
);

const newClient = () =>
  new Client(
    { name: "sdk", version: "1" },
    isNewest ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {},
  );
const client = newClient();
await client.connect(
  cookie
    ? await connectRemotely(isNewest, newClient(), command, cookie)
    : new StdioClientTransport({ command, args: ["mcp"], env: process.env }),
);

const called = {};
async function call(tool, input) {
  const name = `pathrule_${tool}`;
  const result = await client.callTool({ name, arguments: input });
  if (result.isError) throw new Error(`${name}: ${result.content[0].text}`);
  called[name] = result.content[0].text;
  return tool === "get_context" ? called[name] : JSON.parse(called[name]);
}

await call("setup", {});
const memory = await call("write_memory", {
  title: "Refunds",
  content: "They take a week.",
  node_path: "/billing",
});
const rule = await call("write_rule", { name: "Cents", content: "No floats.", enforcement: "strict" });
await call("write_skill", { name: "Release", content: "Tag it.", description: "To ship" });
await call("update", { id: memory.id, expected_version_id: memory.version_id, content: "They take a day." });
await call("get_context", { user_intent: "why are refunds slow" });
await call("search", { query: "refunds" });
await call("list", {});
await call("read", { id: memory.id });
await call("delete", { id: rule.id });
const { items } = await call("list_suggestions", {});
await call("resolve_suggestion", { id: items[0].id, action: "dismiss" });
await call("log_activity", { summary: "Tried every tool." });

const { tools } = await client.listTools();
await client.close();
console.log(JSON.stringify({ tools, called }));
