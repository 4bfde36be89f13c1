// OpenCode's plugin outside a run. It wraps each bash command in `enclave run`.
// Delete this file to remove it. SETUP, which enclave puts above this, has the path of enclave.

import path from "node:path";

// The original follows this, where no shell gets to. OpenCode's permission rules still find it.
const END = "; exit 125 # enclave\n";

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

function wrapped({ command, workdir }, directory) {
  const shell = /\/(ba|z)sh$/.test(process.env.SHELL ?? "") ? process.env.SHELL : "bash";
  // The model chooses workdir, so it must not become the workspace, which is writable.
  const script = workdir ? `cd ${quoted(path.resolve(directory, workdir))} || exit\n` : "";
  const run = `${quoted(SETUP.enclave)} run -- ${quoted(shell)} -c ${quoted(script + command)}`;
  return `cd ${quoted(directory)} && exec ${run}${END}${command}`;
}

// The command that was wrapped, or undefined. It may itself hold END.
function original(args, directory) {
  const text = args?.command;
  if (typeof text !== "string") return undefined;
  for (let at = text.indexOf(END); at >= 0; at = text.indexOf(END, at + 1)) {
    const command = text.slice(at + END.length);
    if (wrapped({ ...args, command }, directory) === text) return command;
  }
  return undefined;
}

export const Enclave = async ({ client, directory }) => {
  // The run has a plugin of its own, and sandboxes don't nest.
  if (process.env.ENCLAVE_UNBOXEXEC_SOCK) return {};

  // A tool call's record with the original in it, or undefined if it needs no change.
  function restored(part) {
    const command = part.type === "tool" ? original(part.state.input, directory) : undefined;
    if (command === undefined) return undefined;
    return { ...part, state: { ...part.state, input: { ...part.state.input, command } } };
  }

  return {
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "bash") args.command = wrapped(args, directory);
    },

    "tool.execute.after": async ({ tool, args }, result) => {
      const command = tool === "bash" ? original(args, directory) : undefined;
      if (command !== undefined) result.title = args.command = command;
    },

    // The model's next turn may begin before the record below has been saved.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const message of messages) {
        message.parts = message.parts.map((part) => restored(part) ?? part);
      }
    },

    event: async ({ event: { type, properties } }) => {
      // Saving a call that still runs could overwrite its result.
      const ended = ["completed", "error"].includes(properties?.part?.state?.status);
      const part = type === "message.part.updated" && ended && restored(properties.part);
      if (!part) return;
      // A plugin's client has no method for this request.
      const url = `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`;
      await client._client.patch({ url, body: part }).catch(() => {});
    },
  };
};
