// Lets an official SDK find the server's OAuth endpoints, register and get a token. Only the user's click is ours.

import assert from "node:assert/strict";

/** Gives a transport that is signed in. `client` is used up by the first, refused attempt. */
export async function connectRemotely(isNewest, client, address, cookie) {
  const { StreamableHTTPClientTransport } = await import(
    isNewest ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/streamableHttp.js"
  );
  const [kept, redirectUrl] = [{}, "https://client.example/back"];
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "sdk", redirect_uris: [redirectUrl] },
    redirectToAuthorization: (page) => Object.assign(kept, { page }),
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    authProvider[name] = () => kept[name];
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) =>
      Object.assign(kept, { [name]: value });
  }
  const transport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });
  const first = transport();
  await assert.rejects(client.connect(first));
  assert.equal(kept.page.searchParams.get("resource"), address);

  const body = new URLSearchParams({ decision: "approve" });
  for (const scope of kept.page.searchParams.get("scope").split(" ")) body.set(scope, "on");
  const consent = await fetch(kept.page, { method: "POST", headers: { cookie }, body, redirect: "manual" });
  const answer = new URL(consent.headers.get("location")).searchParams;
  await first.finishAuth(isNewest ? answer : answer.get("code"));
  // So that it has to refresh.
  kept.tokens.access_token = "expired";
  return transport();
}
