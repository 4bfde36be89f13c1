"""The table of settings. Validation, merging, forms, trust wording and the reference read it."""

from enclave_tui.base.fast_imports import Any, Literal, NamedTuple

Kind = Literal["switch", "choice", "text", "seconds", "number", "list", "map"]
# What a text, or each entry of a list, holds.
Item = Literal[
    "text", "path", "pattern", "command", "variable", "domain", "port", "agent", "toolchain"
]


class Setting(NamedTuple):
    key: str
    kind: Kind
    default: Any
    help: str
    # Finishes "These files would …" when a value loosens the boundary; {} is the value or entry.
    loosens: str = ""
    item: Item = "text"
    # From the strictest to the loosest.
    choices: tuple[str, ...] = ()
    # A later scope replaces this list instead of adding to it.
    replaced: bool = False
    # False for what a workspace's own files may never set.
    in_workspace: bool = True
    # Whether a sandbox may be told the value. Leave it off for anything that may hold a secret.
    visible: bool = False

    def merged(self, earlier: Any, later: Any) -> Any:
        """Returns the value that results when a later scope sets this key too."""
        if self.kind == "map":
            return earlier | later
        return tuple(dict.fromkeys(earlier + later)) if self.adds_up else later

    @property
    def adds_up(self) -> bool:
        return self.kind in ("list", "map") and not self.replaced


def _list(key: str, item: Item, help: str, loosens: str = "", **more: Any) -> Setting:
    return Setting(key, "list", (), help, loosens, item, **more)


def _choice(key: str, default: str, choices: str, help: str, loosens: str, **more: Any) -> Setting:
    return Setting(key, "choice", default, help, loosens, choices=tuple(choices.split()), **more)


def _judge(key: str, kind: Kind, default: Any, help: str, **more: Any) -> Setting:
    return Setting(f"judge.{key}", kind, default, help, in_workspace=False, **more)


# fmt: off
_ROWS = (
    Setting("preset", "text", "isolated", "The preset that the other settings build on.",
            visible=True),
    _list("agents", "agent",
          "Agents that the command may start, besides the one recognised from its name.",
          "hand the state, login and keys of {} to the sandbox", visible=True),
    _list("agents_without_admin_policy", "agent",
          "Agents that may start although a sandbox makes them ignore an administrator's policy.",
          "start {} without your administrator's policy", in_workspace=False, visible=True),
    Setting("sandbox_profile", "text", "",
            "Seatbelt text that replaces the generated write rules.",
            "replace the write rules with a profile of their own", visible=True),
    Setting("sandbox_profile_file", "text", "",
            "A file with such Seatbelt text. A relative path starts at the file that names it.",
            "replace the write rules with the profile in {}", item="path", visible=True),
    _list("unboxexec_allowed_commands", "pattern",
          "Host commands that run without asking: RE2, matched from the start of the command line.",
          "run commands matching {} on the host without asking", replaced=True, visible=True),
    _list("unboxexec_allowed_env", "variable",
          "Variables that --env may set without asking.",
          "let the sandbox set {} for host commands without asking", visible=True),

    Setting("sandbox.enabled", "switch", True, "Off runs the command directly on the host.",
            "turn the sandbox off and run on the host", visible=True),
    _choice("sandbox.availability", "required", "required optional",
            "With no usable sandbox: stop, or say so and run on the host.",
            "run on the host when no sandbox is usable", visible=True),
    _choice("sandbox.workspace", "read-write", "read-only read-write",
            "Whether the command may change the workspace.", "make the workspace writable",
            visible=True),
    Setting("sandbox.gpu", "switch", False, "Linux: whether the GPU's devices are shown.",
            "open the GPU and its driver to the sandbox", visible=True),

    _choice("filesystem.home", "hidden", "hidden readable",
            "Hidden leaves the workspace, toolchains, the agent's state and harmless settings.",
            "make your home folder readable", visible=True),
    _list("filesystem.allow_write", "path", "More places to write.", "allow writing to {}",
          visible=True),
    _list("filesystem.deny_write", "path", "Read-only places. Beats allow_write.", visible=True),
    _list("filesystem.deny_read", "path", "Places to hide, besides the built-in secrets.",
          visible=True),
    _list("filesystem.allow_read", "path",
          "Places to show. A denied path or a built-in secret must be named itself.",
          "allow reading {}", visible=True),

    _choice("network.mode", "allowlist", "none allowlist open",
            "No network, listed domains only, or all of it.", "widen the network to {}",
            visible=True),
    _list("network.allowed_domains", "domain", "Domains that the allow-list admits.",
          "allow connections to {}", visible=True),
    _list("network.denied_domains", "domain", "Domains that are always refused.", visible=True),
    Setting("network.default_domains", "switch", True,
            "Whether the allow-list starts with the usual registries and code hosts.",
            "allow the default domains", visible=True),
    _list("network.host_ports", "port", "Ports of the host's loopback that the sandbox may reach.",
          "allow connections to port {} of this machine", visible=True),
    _choice("network.loopback", "listed", "listed all",
            "On macOS, all admits every local port but those that the host listens on at launch.",
            "let the sandbox reach {} ports of this Mac that are free at launch", visible=True),
    _list("network.publish_ports", "port", "Ports of the sandbox that the host may reach.",
          "publish the sandbox's port {}", visible=True),
    _list("network.unix_sockets", "path", "Host sockets that the sandbox may connect to.",
          "allow connections to the socket {}", visible=True),

    _list("env.pass", "variable", "Host variables to hand in. A trailing * matches any ending.",
          "hand your {} to the sandbox", visible=True),
    Setting("env.set", "map", {}, "Variables with fixed values. They win over all others.",
            "set {} for the command"),

    Setting("credentials", "map", {},
            "Secrets that the proxy adds to requests: a [credentials.NAME] table for each.",
            in_workspace=False),

    _choice("toolchains.mode", "auto", "manual auto",
            "With the home hidden: show every toolchain on PATH, or only those included.",
            "show every toolchain in your home folder", visible=True),
    _list("toolchains.include", "toolchain", "When not empty, the only toolchains to show.",
          "show the {} toolchain", replaced=True, visible=True),
    _list("toolchains.extra_paths", "path", "More folders to show read-only. They don't join PATH.",
          "allow reading {}", visible=True),

    _choice("guard.mode", "off", "on auto off",
            "Who reviews the commands that the agent starts: you, a model, or nobody.",
            "lower command review to {}", visible=True),
    _list("guard.allowed_commands", "command", "Commands that need no review.",
          "let {} run without review", visible=True),
    _list("guard.denied_commands", "command", "Commands that are always refused.", visible=True),
    Setting("guard.ask_timeout", "seconds", 300, "How long a request waits before it is denied.",
            visible=True),

    Setting("checkpoints.enabled", "switch", True,
            "Whether a run takes checkpoints, so that it can be undone.",
            "turn checkpoints off, so that no run can be undone", visible=True),
    _list("checkpoints.exclude", "path", "More paths and globs for checkpoints to leave out.",
          "leave {} out of checkpoints", visible=True),
    Setting("checkpoints.max_size_mb", "number", 5000,
            "How many megabytes a project's checkpoints may take.",
            "limit checkpoints to {} MB", visible=True),
    Setting("checkpoints.keep_days", "number", 14, "How many days a checkpoint is kept.",
            "keep checkpoints for {} days", visible=True),

    _judge("provider", "choice", "anthropic", "Who serves the judge.",
           choices=("anthropic", "openai", "command"), visible=True),
    Setting("judge.model", "text", "",
            "The model that judges commands. For `anthropic`, claude-haiku-5-5 unless set.",
            "let the model {} judge commands", visible=True),
    _judge("base_url", "text", "", "The provider's address, when it isn't the usual one."),
    _judge("api_key_env", "text", "",
           "The variable that holds the provider's key. It is kept from the command.",
           item="variable", visible=True),
    _judge("share_key", "switch", False,
           "Whether the command may get that variable as if the judge didn't use it."),
    _judge("command", "list", (), "The program that judges, for the provider `command`.",
           replaced=True),
    _judge("timeout", "seconds", 20, "How long one ruling may take, retries included.",
           visible=True),

    _choice("panel.key", "ctrl+]", "ctrl+] ctrl+b ctrl+g ctrl+o ctrl+t f2",
            "The key that moves between a pane and the panel. F12 always does.", "",
            in_workspace=False),
    _choice("panel.notify", "auto", "auto terminal desktop off",
            "How a request, a question or a finished turn out of sight calls you. auto uses the "
            "terminal, or the desktop while no panel is open.", "", in_workspace=False),
)
# fmt: on

TABLE = {setting.key: setting for setting in _ROWS}
SECTIONS = tuple(dict.fromkeys(key.partition(".")[0] for key in TABLE if "." in key))
# What tells the six presets apart.
PRESET_KEYS = ("sandbox.enabled", "guard.mode", "filesystem.home")
