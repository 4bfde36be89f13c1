"""Builds the Policy from settings and from what is on this machine."""

import os
import stat
from collections.abc import Iterable, Mapping, Sequence

from enclave_tui.base import data, locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, lineage, real_path
from enclave_tui.base.system import SYSTEM
from enclave_tui.policy import installation
from enclave_tui.policy.agents import agent_domains, agent_needs, agents_of, unreachable_models
from enclave_tui.policy.applications import APPLICATIONS, application_folders
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.environment import environment, withheld_key
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import global_config
from enclave_tui.policy.hard_links import with_hard_links
from enclave_tui.policy.home import places
from enclave_tui.policy.home.tool_settings import with_copies
from enclave_tui.policy.links import is_private_file, links_out_of
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.other_spellings import spelling_notes
from enclave_tui.policy.policy import USUAL_PROXY_PORT, Policy
from enclave_tui.policy.projects import (
    apart,
    git_needs,
    jj_needs,
    others_state,
    protections,
    protections_in,
)
from enclave_tui.policy.rules import OUTSIDE, SECRETS, SYSTEM_READABLE, Access, Rule, Rules
from enclave_tui.policy.specificity import by_specificity
from enclave_tui.policy.system_places import TEMPORARY, gpu_needs, private_scratch, shared_scratch
from enclave_tui.policy.toolchains import toolchain_needs
from enclave_tui.settings.settings import Settings


class BadWorkspace(EnclaveError):
    """The folder can't be a sandbox's workspace."""


def workspace_problem(workspace: str) -> str:
    if not os.path.isdir(workspace):
        return f"{workspace} is not a folder."
    if is_within(locations.home(), workspace):
        return (
            f"{workspace} can't be a workspace: your whole home folder would be writable. "
            "Start in a project's folder."
        )
    return ""


def build_policy(
    settings: Settings,
    command: Sequence[str] = (),
    *,
    system: str = SYSTEM,
    run_id: str = "preview",
    granted: Mapping[str, bool] = {},
    readable: Mapping[str, bool] = {},
) -> Policy:
    """Builds the Policy without changing any file. The grants come from `GrantStore`."""
    run_folder, agents = locations.run_folder(run_id), agents_of(settings, command)
    if run_id == "preview" and system == "darwin" and run_folder.startswith("/tmp/"):
        # Where a Mac would have it.
        run_folder = f"/private{run_folder}"
    everything = Rules([Rule(True, "/", "sandbox.enabled = false")])
    policy = Policy(
        settings,
        system,
        settings.workspace,
        locations.home(),
        run_folder,
        sandboxed=settings["sandbox.enabled"],
        agents=agents,
        environment={},
        reads=everything,
        writes=everything,
    )
    if not policy.sandboxed:
        return policy._replace(environment=environment(settings, (), run_folder))
    if problem := workspace_problem(settings.workspace):
        raise BadWorkspace(problem)
    needs = toolchain_needs(settings, command, agents, list(granted), system)
    needs += agent_needs(settings, agents, system)
    if settings["sandbox.gpu"] and system == "linux":
        needs.append(gpu_needs())
    policy = _Boundary(policy, needs, granted, readable).policy()
    if granted:
        from enclave_tui.policy.widening import with_grants

        policy = with_grants(policy, granted)
    if readable:
        from enclave_tui.policy.home.reading import with_read_grants

        policy = with_read_grants(policy, readable)
    return with_copies(policy)


class _Boundary:
    """Works out a sandbox's read and write rules from the settings and the needs."""

    def __init__(
        self, base: Policy, needs: list[Needs], grants: Iterable[str], readable: Iterable[str]
    ) -> None:
        self.base = base
        self.settings = settings = base.settings
        self.collect = Collector(settings, base.system)
        self.code = installation.code(base.workspace)
        self.allow_write = self.collect.from_setting(True, "filesystem.allow_write")
        self.deny_read = self.collect.from_setting(False, "filesystem.deny_read")
        above_workspace = list(lineage(base.workspace))[1:]
        self.around = [r for r in self.deny_read if r.path in above_workspace and not r.pattern]
        self.needs = [*needs, self.code, installation.stores(settings), *self._built_in()]
        self.allow_read = self.collect.from_setting(True, "filesystem.allow_read")
        self.extra_paths = self.collect.from_setting(True, "toolchains.extra_paths")
        self.sockets = self.collect.from_setting(True, "network.unix_sockets")
        hides_home = settings["filesystem.home"] == "hidden"
        self.hidden = [base.home, *places.private_places()] if hides_home else []
        opened = (*self.allow_read, *self.allow_write, *self.extra_paths)
        shown = [*grants, *readable, *(rule.path for rule in opened if not rule.pattern)]
        self.hidden_repository = places.hidden_repository(base.workspace, self.hidden, shown)
        self.unconfirmed_store = ""
        self.untracked: list[Rule] = []
        self.fresh_files: dict[str, bytes] = {}
        self.needs += self._projects(grants)
        self.clients = Needs("network.unix_sockets")
        if self.sockets:
            from enclave_tui.policy.home.socket_clients import client_needs

            self.clients = client_needs([rule.path for rule in self.sockets if not rule.pattern])
        granted = [
            rule
            for each in self.needs
            for path, if_missing in each.writable.items()
            for rule in self.collect.rules(True, path, each.source, if_missing)
        ]
        writable = [base.workspace, *(r.path for r in granted + self.allow_write if not r.pattern)]
        writable += grants
        self.granted = [rule for rule in granted if not self.collect.planted_link(rule, writable)]
        named = places.named_files(environment(settings, self.needs, base.run_folder), settings)
        self.harmless = [
            rule
            for each in ((places.harmless_settings(), named) if hides_home else (named,))
            for rule in self.collect.all(True, each.shown, each.source)
            if not self.collect.planted_link(rule, writable)
        ]
        self.harmless += [
            rule
            for each in self.needs
            for rule in self.collect.all(True, each.offered, "the host's caches")
            if not self.collect.planted_link(rule, writable)
        ]
        refuse_links = self.collect.refuse_planted_links
        refuse_links(self.allow_write + self.extra_paths, writable, strict=False)
        refuse_links(self.allow_read + self.sockets, writable, strict=True)

        self.profile = None
        if settings.custom_profile and base.system == "linux":
            from enclave_tui.policy.custom_profile import LinuxProfile

            self.profile = LinuxProfile(base, self.collect)

    def _built_in(self) -> list[Needs]:
        lists = data.load("builtin/paths")
        secrets, basics = Needs(SECRETS), Needs("basic configuration")
        secrets.secret = [path for entry in lists["secrets"] for path in expand(entry)]
        basics.shown = [path for entry in lists["shown"] for path in expand(entry)]
        return [secrets, basics]

    def _projects(self, grants: Iterable[str]) -> list[Needs]:
        workspace, config, resolver = self.base.workspace, global_config(), self.collect.resolver
        # With the rest of the work tree hidden, `git add -A` would stage its deletion.
        self.git = GitPaths(workspace, config, use_enclosing=not self.around, resolver=resolver)
        needs = self._tracked_part(grants) if self.hidden_repository and self.git.top else []
        if self.hidden_repository and self.git.top:
            self.git = GitPaths(workspace, config)
        needs += git_needs(self.settings, self.git, config)
        needs += protections(workspace, self.git, is_workspace=True)
        needs.append(others_state(workspace))
        if os.path.isdir(f"{workspace}/.jj"):
            writable = self.settings["sandbox.workspace"] == "read-write"
            more, self.unconfirmed_store = jj_needs(workspace, config, writable=writable)
            needs += more
        others = [rule.path for rule in self.allow_write if not rule.pattern]
        return needs + protections_in(list(dict.fromkeys(others)), config, resolver)

    def _tracked_part(self, grants: Iterable[str]) -> list[Needs]:
        """Shows a hidden repository around the workspace, without its untracked files."""
        from enclave_tui.policy.home.enclosing import enclosing

        base, needs = self.base, Needs("the workspace's repository")
        writable = [*grants, *(rule.path for rule in self.allow_write)]
        writable += (path for each in self.needs for path in each.writable)
        top, needed = self.git.top, self.git.protected
        if not (part := enclosing(top, base.workspace, base.run_folder, writable, needed)):
            return []
        self.hidden_repository, self.fresh_files, needs.variables = "", part.files, part.variables
        self.untracked = [Rule(False, path, places.HOME) for path in part.untracked]
        return [needs]

    def policy(self) -> Policy:
        base, settings, profile = self.base, self.settings, self.profile
        reads, writes = (
            with_hard_links(each, base.workspace) for each in (self._reads(), self._writes())
        )
        reads = places.with_second_mounts(reads, base.workspace)
        if not (hiding := reads.deciding(base.workspace)).allow:
            by_profile = hiding.source.startswith("the custom profile")
            fix = "allow file-read* there" if by_profile else "add it to filesystem.allow_read"
            raise BadWorkspace(
                f"The workspace {base.workspace} is hidden by {hiding.source}. "
                f"Start in another folder, or {fix}."
            )
        proc = reads.deciding("/proc")
        if base.system == "linux" and proc.path == "/proc" and not proc.allow:
            raise EnclaveError(
                f"/proc is hidden by {proc.source}, but a sandbox can't start without it. It "
                "shows only the sandbox's own processes, so remove that rule."
            )
        sockets = [rule.path for rule in self.sockets if not rule.pattern]
        variables = environment(settings, [*self.needs, self.clients], base.run_folder)
        policy = base._replace(
            environment=variables,
            reads=reads,
            writes=writes,
            network=settings["network.mode"],
            domains=agent_domains(base.agents, variables),
            proxy_port=_proxy_port(settings),
            sockets=tuple(sockets),
            keychain=any(each.keychain for each in self.needs),
            shown_links=self.collect.shown_links
            | {place: text for each in self.needs for place, text in each.links.items()},
            fresh_files=self.fresh_files,
            pinned=tuple(self.collect.pinned),
            watched=tuple(self.git.watched),
            copies={new: old for each in self.needs for new, old in each.copies.items()},
            first_files={k: v for each in self.needs for k, v in each.first_files.items()},
            private_links={k: v for each in self.needs for k, v in each.private_links.items()},
        )
        notes = unreachable_models(settings, base.agents, variables)
        notes += withheld_key(settings, self.needs)
        if self.hidden_repository:
            notes.append(places.repository_note(self.hidden_repository))
        if settings.custom_profile:
            from enclave_tui.policy.custom_profile import closed_state_notes

            notes += closed_state_notes(base, self.granted)
        if settings.custom_profile and self.allow_write:
            notes += ["filesystem.allow_write is ignored: the custom profile has the write rules."]
        for tool, folder in (("Git", self.git.unconfirmed), ("jj", self.unconfirmed_store)):
            if folder and policy.access(folder) is not Access.WRITE:
                notes.append(
                    f"{tool} can't commit here: {folder} doesn't point back to this workspace. If "
                    "it is the right repository, add it to filesystem.allow_write."
                )
        policy = policy._replace(notes=(*notes, *spelling_notes(policy)))
        return profile.limit(policy) if profile else policy

    def _reads(self) -> Rules:
        base, collect = self.base, self.collect
        deny_read, around = self.deny_read, self.around
        # These rules lay out whole folders. Among them the deeper one wins.
        layout = [Rule(True, "/", SYSTEM_READABLE)]
        if base.system == "linux":
            layout += private_scratch(base)
        # This only records the links that lead to the home folder.
        collect.rules(True, os.path.expanduser("~"), "")
        layout += [Rule(False, place, places.HOME) for place in self.hidden if place != base.home]
        layout += [
            Rule(not self.hidden, base.home, places.HOME),
            *self.untracked,
            *self.harmless,
            *around,
        ]
        layout += collect.all(False, application_folders(self.settings, base.system), APPLICATIONS)
        caches = Rule(False, real_path(locations.cache_folder()), "other projects' caches")
        layout += [caches, Rule(True, base.workspace, "the workspace")]
        for each in self.needs:
            layout += collect.all(True, each.shown, each.source)
            layout += [Rule(False, path, each.source, private=True) for path in each.private]
        for rule in (*self.granted, *self.allow_write, *self.extra_paths, *self.sockets):
            layout.append(rule._replace(if_missing=""))
        if self.profile:
            layout += self.profile.shown_in_tmp()
        if self.settings.custom_profile:
            from enclave_tui.policy.custom_profile import written_places

            layout += written_places(base, collect, self.hidden)
        # An entry that only holds a hidden folder around the workspace must not show it.
        above = {step for rule in around for step in list(lineage(rule.path))[1:]}
        layout += [rule for rule in self.allow_read if rule.target in above]
        rules = sorted(layout, key=lambda rule: len(rule.target))

        secrets = [r for each in self.needs for r in collect.all(False, each.secret, each.source)]
        denials = [*(rule for rule in deny_read if rule not in around), *secrets]
        allows = [rule for rule in self.allow_read if rule.target not in above]
        rules += by_specificity(denials, allows, collect)
        rules += [rule for rule in self.sockets if _is_socket(rule.path)]
        rules += self._linked_out(secrets, Rules(rules))
        public = collect.all(True, self.clients.shown, self.clients.source)
        by_user = [rule for rule in denials if rule not in secrets] if public else []
        rules += [each for each in public if not any(rule.covers(each.path) for rule in by_user)]
        if self.profile:
            rules = self.profile.narrow_reads(rules)

        control = locations.control_folder()
        apart = [] if is_within(control, locations.temporary_root()) else [control]
        for folder in (os.path.dirname(base.run_folder), *apart):
            rules.append(Rule(False, folder, "other runs and the control folder"))
        rules.append(Rule(True, base.run_folder, "this run's own folder"))
        so_far = Rules(rules)
        code = collect.all(True, self.code.shown, self.code.source)
        return Rules([*rules, *(rule for rule in code if not so_far.deciding(rule.path).allow)])

    def _linked_out(self, secrets: list[Rule], reads: Rules) -> list[Rule]:
        """Returns rules that hide the files, outside the workspace, that secret folders link to."""
        named = {rule.path for rule in self.allow_read}
        return [
            Rule(False, real, secret.source)
            for secret in secrets
            for link, real, _ in links_out_of(secret.path)
            if real not in named and not is_within(real, self.base.workspace)
            if not reads.deciding(link).allow and is_private_file(real)
        ]

    def _writes(self) -> Rules:
        base, collect = self.base, self.collect
        rules = [Rule(False, "/", OUTSIDE)]
        allowed = self.granted + self.allow_write
        if self.settings.custom_profile:
            from enclave_tui.policy.custom_profile import kept_state

            # Of our own allows only the private cache stays, and what the profile asks to keep.
            cache = real_path(locations.cache_folder())
            allowed = [r for r in self.granted if is_within(r.path, cache)]
            allowed += kept_state(base, self.granted)
            rules += [*(self.profile.writes if self.profile else ()), *allowed]
        else:
            if base.system == "darwin":
                rules += shared_scratch(base)
            rules += allowed
            rules += [*apart(base.workspace, rules), Rule(True, base.workspace, "the workspace")]
        if self.settings["sandbox.workspace"] == "read-only":
            rules.append(Rule(False, base.workspace, 'sandbox.workspace = "read-only"'))
            rules += [rule for rule in allowed if rule.target.startswith(base.workspace + "/")]
        rules += collect.from_setting(False, "filesystem.deny_write")
        rules += collect.protecting(self.needs)
        rules.append(Rule(False, base.run_folder, "this run's own folder"))
        return Rules([*rules, Rule(True, f"{base.run_folder}/tmp", TEMPORARY)])


def _proxy_port(settings: Settings) -> int:
    taken = {*settings["network.host_ports"], *settings["network.publish_ports"]}
    return next(port for port in range(USUAL_PROXY_PORT, 1 << 16) if port not in taken)


def _is_socket(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode)
