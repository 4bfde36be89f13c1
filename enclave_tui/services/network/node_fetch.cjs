// Sends fetch() through the sandbox's proxy, in versions of Node that ignore NODE_USE_ENV_PROXY.
// Every Node process in a sandbox loads this, so it loads nothing until the first fetch.
"use strict";

const [major, minor] = process.versions.node.split(".").map(Number);
const builtIn = major >= 24 || (major === 22 && minor >= 21);
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

function bypasses(host) {
  const names = (process.env.no_proxy || process.env.NO_PROXY || "").split(",");
  const bare = names.map((name) => name.trim().replace(/^\*?\./, ""));
  return bare.some((name) => name === "*" || host === name || host.endsWith(`.${name}`));
}

function tunnel(proxy, target, done) {
  const { hostname, port, username, password } = new URL(proxy);
  const headers = { host: target };
  if (username) {
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`));
    headers["proxy-authorization"] = `Basic ${login.toString("base64")}`;
  }
  require("http")
    .request({ hostname, port, headers, method: "CONNECT", path: target, agent: false })
    .once("error", done)
    .once("connect", ({ statusCode, statusMessage }, socket) => {
      if (statusCode === 200) return done(null, socket);
      socket.destroy();
      done(new Error(`${statusCode} ${statusMessage}`));
    })
    .end();
}

function connector(tlsOptions) {
  return ({ hostname: host, port, protocol, servername }, callback) => {
    const net = require("net");
    const secure = protocol === "https:";
    port = Number(port) || (secure ? 443 : 80);
    const variable = secure ? "https_proxy" : "http_proxy";
    const proxy = process.env[variable] || process.env[variable.toUpperCase()];

    const done = (error, socket) => {
      const first = callback;
      callback = () => {};
      first(error, socket);
    };
    const opened = (error, socket) => {
      if (error) return done(error);
      socket.setNoDelay(true).on("error", done);
      if (!secure) return done(null, socket);
      servername = servername || (net.isIP(host) ? undefined : host);
      const options = { ...tlsOptions, socket, host, servername, ALPNProtocols: ["http/1.1"] };
      const secured = require("tls").connect(options, () => done(null, secured));
      secured.on("error", done);
    };

    if (proxy && !bypasses(host)) {
      tunnel(proxy, `${net.isIPv6(host) ? `[${host}]` : host}:${port}`, opened);
    } else {
      const socket = net.connect(port, host, () => opened(null, socket)).on("error", done);
    }
  };
}

function useProxy() {
  new Headers(); // Loads undici, which then makes its default agent.
  const agent = globalThis[DISPATCHER];
  const symbols = Object.getOwnPropertySymbols(agent || {});
  const options = agent && agent[symbols.find((symbol) => symbol.description === "options")];
  // A program that chose its own way to connect keeps it.
  if (!options || !/^_?Agent$/.test(agent.constructor.name)) return;
  const { connect = {} } = options;
  if (typeof connect === "function" || connect.socketPath) return;
  globalThis[DISPATCHER] = new agent.constructor({ ...options, connect: connector(connect) });
}

if (!builtIn && !process.versions.bun && !process.versions.deno && "fetch" in globalThis) {
  const original = globalThis.fetch;
  let ready = false;
  globalThis.fetch = function fetch(...given) {
    if (!ready) useProxy();
    ready = true;
    return original.apply(this, given);
  };
}

// Node 22 calls its own support experimental, on standard error, each time that it starts.
if (builtIn && major === 22) {
  const listeners = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (warning.code !== "UNDICI-EHPA") listeners.forEach((listener) => listener(warning));
  });
}
