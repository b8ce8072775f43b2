// Written by `pathrule setup` and removed by `pathrule uninstall`. It passes opencode's events to
// Pathrule's hook, and holds no logic of its own.
import { execFile } from "node:child_process";

const HOOK = "pathrule-hook";

/** @typedef {{ context?: string, denial?: string, notice?: string }} Reply */
/** @typedef {{ sessionID: string }} Input */
/** @typedef {{ type: string, text?: string, [key: string]: unknown }} Part */
/** @typedef {Record<string, (request: object) => Promise<unknown>>} Calls */

/** @param {{ directory: string, client: { tui: Calls, session: Calls } }} opencode */
export const Pathrule = async ({ directory, client }) => {
  /** @type {Map<string, string>} The conversation that each subagent belongs to. */
  const parents = new Map();
  /** @type {Set<string>} Sessions whose current context has had its start. */
  const started = new Set();
  /** @type {Set<string>} Sessions that were just kept from finishing. */
  const reminded = new Set();

  /**
   * Never rejects: an exception in a callback would block the tool.
   * @param {string} name
   * @param {Input} input
   * @param {object} [rest]
   * @returns {Promise<Reply>}
   */
  const ask = (name, input, rest) =>
    new Promise((resolve) => {
      const child = execFile(HOOK, ["opencode", name], { timeout: 10_000 }, (_error, stdout) => {
        /** @type {Reply} */
        let reply = {};
        try {
          reply = JSON.parse(stdout);
        } catch {
          // No output means that there is nothing to say.
        }
        if (reply.notice) {
          client.tui.showToast({ body: { message: reply.notice, variant: "warning" } }).catch(() => {});
        }
        resolve(reply);
      });
      child.stdin?.on("error", () => {});
      child.stdin?.end(
        JSON.stringify({ cwd: directory, parent: parents.get(input.sessionID), input, ...rest }),
      );
    }).catch(() => ({}));

  /**
   * The context for an event, after that of the start if this is the session's first.
   * @param {string} name
   * @param {Input} input
   * @param {object} [rest]
   */
  const context = async (name, input, rest) => {
    const isFirst = !started.has(input.sessionID);
    started.add(input.sessionID);
    const start = isFirst ? await ask("session.created", { sessionID: input.sessionID }) : {};
    return [start.context, (await ask(name, input, rest)).context].filter(Boolean).join("\n");
  };

  return {
    /** @param {{ event: { type: string, properties: { sessionID: string, info?: { id: string, parentID?: string } } } }} input */
    event: async ({ event: { type, properties } }) => {
      const { sessionID, info } = properties;
      if (type === "session.created" && info?.parentID) {
        parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      } else if (type === "session.compacted") {
        started.delete(sessionID);
        await ask(type, { sessionID });
      } else if (type === "session.idle") {
        const { denial } = await ask(type, { sessionID }, { again: reminded.delete(sessionID) });
        if (denial) {
          reminded.add(sessionID);
          const parts = [{ type: "text", text: denial, synthetic: true }];
          await client.session.prompt({ path: { id: sessionID }, body: { parts } }).catch(() => {});
        }
      }
    },

    /** @type {(input: Input, output: { message: { id: string }, parts: Part[] }) => Promise<void>} */
    "chat.message": async (input, { message, parts }) => {
      const text = await context("chat.message", input, {
        output: { parts: parts.filter((part) => part.type === "text") },
      });
      if (text) {
        const id = `prt_${message.id.slice("msg_".length)}pathrule`;
        parts.push({
          id,
          sessionID: input.sessionID,
          messageID: message.id,
          type: "text",
          text,
          synthetic: true,
        });
      }
    },

    /** @type {(input: Input, output: { args: object }) => Promise<void>} */
    "tool.execute.before": async (input, output) => {
      const { denial } = await ask("tool.execute.before", input, { output });
      if (denial) throw new Error(denial);
    },

    /** @type {(input: Input, output: { output?: string, content?: Part[] }) => Promise<void>} */
    "tool.execute.after": async (input, output) => {
      const text = await context("tool.execute.after", input);
      // An MCP tool's result is a list of parts, and its `output` is ignored.
      if (text && output.content) output.content.push({ type: "text", text });
      else if (text) output.output = `${output.output ?? ""}\n\n${text}`;
    },
  };
};
