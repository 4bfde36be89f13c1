// OpenCode's plugin inside a run. It hands commands and their results to `enclave hook opencode`.
// SETUP, which enclave puts above this, has command, variables, reviews, checkpoints, reports and
// stop.

import { spawn } from "node:child_process";
import path from "node:path";

const REPORT_SECONDS = 10;
const STATUS_EVENT = /^(session\.status|(permission|question)\.(asked|replied|rejected))$/;
// Its file tools drop the system's words for an error. The run checks what we put in their place.
const FILE_ERROR = /^(Unknown|PermissionDenied): FileSystem\.(\w+) \((.+)\)$/;

function inUsualWords(error) {
  const [, kind, call, file] = FILE_ERROR.exec(error) ?? [];
  if (!kind) return error;
  const verb = { writeFile: "write", makeDirectory: "create directory", remove: "remove" }[call];
  const words = kind === "Unknown" ? "Read-only file system" : "Permission denied";
  return `cannot ${verb ?? "open"} ‘${file}’: ${words}`;
}

// Resolves with what the hook printed. Rejects unless it ran and ended with status 0.
function callHook(event, seconds, signal) {
  return new Promise((resolve, reject) => {
    const [program, ...words] = SETUP.command;
    const env = { ...process.env, ...SETUP.variables };
    const child = spawn(program, words, { env, signal, cwd: "/", timeout: seconds * 1000 });
    let output = "";
    let reason = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (reason += text));
    child.on("error", (error) => reject(new Error(`enclave's hook failed: ${error.message}`)));
    child.on("close", (status, killed) => {
      if (status === 0) resolve(output);
      else reject(new Error(reason.trim() || `enclave's hook failed: ${killed ?? status}`));
    });
    // Its status says why it stopped reading.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  });
}

export const EnclaveRun = async ({ client, directory }) => {
  // By call: the reviews that are waiting, the commands that have passed, and advice on failures.
  const waiting = new Map();
  const approved = new Map();
  const failures = new Map();
  let conversation;
  // The sessions that are busy, the questions that are open, and what the run was last told.
  const busy = new Set();
  const questions = new Map();
  let status;
  let telling = Promise.resolve();

  const folderOf = (args) => path.resolve(directory, String(args?.workdir ?? ""));

  // Returns advice for the model, or "". A result is never lost for the sake of the feed.
  async function report(args, text) {
    if (!SETUP.reports) return "";
    const event = { hook_event_name: "PostToolUse", cwd: folderOf(args), tool_response: text };
    return callHook({ ...event, tool_input: { command: args?.command } }, REPORT_SECONDS).catch(() => "");
  }

  // Tells the run which conversation a restart should resume. A subagent's has a parent.
  function onSession({ id, parentID }) {
    if (!SETUP.reports || parentID || id === conversation) return;
    conversation = id;
    callHook({ hook_event_name: "SessionStart", session_id: id }, REPORT_SECONDS).catch(() => {});
  }

  // Tells the run whether OpenCode works, asks or is idle. The calls go in order.
  function onStatus(type, { id, requestID, sessionID, status: session }) {
    if (type === "session.status" && session.type === "idle") {
      busy.delete(sessionID);
      for (const [question, asker] of questions) if (asker === sessionID) questions.delete(question);
    } else if (type === "session.status") busy.add(sessionID);
    else if (type.endsWith(".asked")) questions.set(id, sessionID);
    else questions.delete(requestID);
    const name = questions.size ? "PermissionRequest" : busy.size ? "UserPromptSubmit" : "Stop";
    if (name === status) return;
    status = name;
    telling = telling.then(() => callHook({ hook_event_name: name }, REPORT_SECONDS)).catch(() => {});
  }

  function onEnded({ callID, state }) {
    // The user has interrupted it, so its request is withdrawn.
    waiting.get(callID)?.abort();
    approved.delete(callID);
    if (state.status === "error" && !failures.has(callID)) {
      failures.set(callID, report(state.input, inUsualWords(state.error)));
    }
  }

  // OpenCode asks only where the user has told it to, so a judge's yes isn't enough.
  async function onAsked({ id, sessionID, permission, metadata, tool }) {
    const passed = approved.has(tool?.callID) && approved.get(tool.callID) === metadata?.command;
    if (permission !== "bash" || !passed || SETUP.variables.ENCLAVE_HOOK_MODE !== "on") return;
    await client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: "once" },
    });
  }

  return {
    // This rule denies every command, in case OpenCode goes on without us.
    config: async ({ permission }) => {
      delete permission?.[SETUP.stop];
    },

    "tool.execute.before": async ({ tool, callID }, { args }) => {
      if (tool !== "bash" || !(SETUP.reviews || SETUP.checkpoints)) return;
      const event = { hook_event_name: "PreToolUse", cwd: folderOf(args), tool_input: args };
      const seconds = Number(SETUP.variables.ENCLAVE_HOOK_SECONDS) + REPORT_SECONDS;
      const review = new AbortController();
      waiting.set(callID, review);
      try {
        await callHook(event, seconds, review.signal);
      } catch (error) {
        // With no review the run only takes a checkpoint, and a failure holds nothing back.
        if (SETUP.reviews) throw error;
      } finally {
        waiting.delete(callID);
      }
      approved.set(callID, args.command);
    },

    "tool.execute.after": async ({ tool, args }, result) => {
      const advice = tool === "bash" && (await report(args, result.output));
      if (advice) result.output += `\n\n${advice}`;
    },

    // No hook can add to a failure, so its advice joins it on the way to the model.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const part of messages.flatMap((message) => message.parts)) {
        const advice = await failures.get(part.callID);
        if (advice && part.state.error?.endsWith(advice) === false) part.state.error += `\n\n${advice}`;
      }
    },

    event: async ({ event: { type, properties } }) => {
      if (STATUS_EVENT.test(type)) onStatus(type, properties);
      const part = type === "message.part.updated" && properties.part;
      if (part?.type === "tool" && ["completed", "error"].includes(part.state.status)) {
        onEnded(part);
      } else if (type === "session.created" || type === "session.updated") {
        onSession(properties.info);
      } else if (type === "permission.asked") {
        // If this fails, OpenCode's own question stays up.
        await onAsked(properties).catch(() => {});
      }
    },
  };
};
