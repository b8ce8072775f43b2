// A real OpenID provider and a real SMTP server, on loopback. Prints their addresses, and runs until stdin closes.
//
// POST /callback registers the client. GET /as/NAME chooses who signs in next: NAME is `subject~mailbox`, or
// one word for both, and its address is verified unless it starts with `unverified`. GET /mail lists what came.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { SMTPServer } from "smtp-server";

const mail = [];
const smtp = new SMTPServer({
  authOptional: true,
  disabledCommands: ["STARTTLS"],
  disableReverseLookup: true,
  onData: async (stream, _, done) => done(null, `${mail.push(await text(stream))}`),
});

let [provider, person] = [null, ""];
const newProvider = (callback) =>
  new Provider(issuer, {
    clients: [{ client_id: "pathrule", client_secret: "s3cret+/", redirect_uris: [callback] }],
    claims: { email: ["email", "email_verified"] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({
      accountId,
      claims: () => ({
        sub: accountId,
        email: `${accountId.split("~").pop()}@Example.com`,
        email_verified: !accountId.startsWith("unverified"),
      }),
    }),
  });

const web = createServer(async (request, response) => {
  if (request.url === "/mail") return response.end(JSON.stringify(mail));
  if (request.url === "/callback") provider = newProvider(await text(request));
  else if (request.url.startsWith("/as/")) person = request.url.slice(4);
  else if (request.url.startsWith("/interaction/")) {
    const grant = new provider.Grant({ accountId: person, clientId: "pathrule" });
    grant.addOIDCScope("openid email");
    const result = person
      ? { login: { accountId: person }, consent: { grantId: await grant.save() } }
      : { error: "access_denied" };
    return provider.interactionFinished(request, response, result);
  } else return provider.callback()(request, response);
  response.end();
});

await Promise.all(
  [web.listen(0, "127.0.0.1"), smtp.listen(0, "127.0.0.1")].map((server) => once(server, "listening")),
);
const issuer = `http://127.0.0.1:${web.address().port}`;
console.log(JSON.stringify({ issuer, smtp: `smtp://127.0.0.1:${smtp.server.address().port}` }));
// The provider's notices would go to a pipe that nobody reads.
console.info = console.warn = () => {};
await text(process.stdin);
process.exit();
