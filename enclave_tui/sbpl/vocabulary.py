"""The names that Seatbelt knows: operations and their nesting, filters and modifiers."""

from collections.abc import Iterable


def _expand(table: str) -> list[str]:
    """Expands a table of names, in which `a:b,c` stands for a-b and a-c."""
    names = []
    for entry in table.split():
        head, _, tails = entry.partition(":")
        names += [f"{head}-{tail}" for tail in tails.split(",")] if tails else [head]
    return names


OPERATIONS = frozenset(
    _expand("""
    default appleevent-send authorization-right-obtain boot-arg-set darwin-notification-post
    device* device:camera,microphone distributed-notification-post dynamic-code-generation
    file* file:chroot,clone,graft,ioctl,issue-extension,link,lock,map-executable,mknod,mount
    file:mount-update,revoke,search,test-existence,ungraft,unmount
    file-read* file-read:data,metadata,xattr
    file-write* file-write:acl,create,data,finderinfo,flags,mode,owner,setugid,times,unlink,xattr
    fs-quota* fs-quota:get,on,off,set*,set-limits,set-usage,stat,sync fs-rename fs-info
    fs-snapshot* fs-snapshot:create,delete,mount,revert generic-issue-extension hid-control
    iokit* iokit:get-properties,issue-extension,open*,open-service,open-user-client,set-properties
    iokit:async-external-method,external-method,external-trap isp-command-send
    ipc* ipc-posix* ipc-posix-issue-extension ipc-sysv* ipc-sysv:msg,sem,shm
    ipc-posix-sem* ipc-posix-sem:create,open,post,unlink,wait
    ipc-posix-shm* ipc-posix-shm:read*,read-data,read-metadata
    ipc-posix-shm-write* ipc-posix-shm-write:create,data,unlink
    job-creation load-unsigned-code lsopen managed-preference-read necp-client-open
    mach* mach:bootstrap,cross-domain-lookup,derive-port,issue-extension,kernel-endpoint,lookup
    mach:message-send,per-user-lookup,register mach-priv* mach-priv:host-port,task-port
    mach-host* mach-host:exception-port-set,special-port-set mach-task* mach-task:inspect,name,read
    mach-task:exception-port-set,special-port*,special-port-get,special-port-set
    network* network:bind,inbound,outbound nvram* nvram:delete,get,set opendirectory-user-modify
    process* process:codesigning,exec*,exec-interpreter,exec-update-label,fork,info*,iopolicy*
    process-info:argv,codesignature,dirtycontrol,ledger,listpids,pidfdinfo,pidfileportinfo,pidinfo
    process-info:rusage,sandbox-container,setcontrol process-iopolicy:get,set
    process-codesigning* process-codesigning:status*,status-get,status-set,blob-get,cdhash-get
    process-codesigning:entitlements-blob-get,identity-get,teamid-get,text-offset-get
    process-legacy-codesigning* process-legacy-codesigning:status*,status-get,status-set
    pseudo-tty qtn:download,sandbox,user signal socket:ioctl,option*,option-get,option-set
    storage-class-map syscall* syscall:mach,mig,unix sysctl* sysctl:read,write
    system* system:acct,audit,automount,chud,debug,fcntl,fsctl,info,kas-info,lcid,nfssvc
    system:kext*,kext-load,kext-query,kext-unload,mac*,mac-label,mac-syscall,memorystatus-control
    system:necp-client-action,package-check,privilege,reboot,sched,set-time,socket,swap
    system-suspend-resume user-preference* user-preference:read,write xpc-message-send
    """)
)

OPERATION_ALIASES = {
    "file-fsctl": "system-fsctl",
    "file-issue-extension*": "file-issue-extension",
    "file-unlink": "file-write-unlink",
    "file-write-mount": "file-mount",
    "file-write-umount": "file-unmount",
    "file-write-unmount": "file-unmount",
    "iokit-open": "iokit-open*",
    "ipc-posix-sem": "ipc-posix-sem*",
    "ipc-posix-shm": "ipc-posix-shm*",
    "managed-preference*": "managed-preference-read",
    "process-exec": "process-exec*",
}

# Filters that compare a name, each with the operations whose targets it names. All of them also
# come as NAME-prefix and NAME-regex.
NAME_FILTERS: dict[str, str | tuple[str, ...]] = {
    "appleevent-destination": "appleevent",
    "global-name": "mach",
    "info-type": "system-info",
    "iokit-property": "iokit",
    "iokit-registry-entry-class": "iokit",
    "iokit-user-client-class": "iokit",
    "ipc-posix-name": "ipc",
    "kext-bundle-id": "system-kext",
    "local-name": "mach",
    "notification-name": ("darwin-notification", "distributed-notification"),
    "nvram-variable": "nvram",
    "preference-domain": ("user-preference", "managed-preference"),
    "right-name": "authorization",
    "sysctl-name": "sysctl",
    "xpc-service-name": "mach",
}

PATH_FILTERS = {
    "literal": "literal",
    "path": "literal",
    "path-literal": "literal",
    "path-prefix": "prefix",
    "path-regex": "regex",
    "path-subpath": "subpath",
    "prefix": "prefix",
    "regex": "regex",
    "subpath": "subpath",
}

# Filters that take bare words or numbers, and that a target can sometimes settle.
WORD_FILTERS = _expand("fcntl-command ioctl-command socket:domain,type target vnode-type")

# Filters on what only the running process or the kernel knows.
OPAQUE_FILTERS = _expand("""
    ancestor-signing-identifier application-group container control-name control-name-prefix csr
    datavault-file-filter debug-mode device:conforms-to,major,minor entitlement-is-present
    entitlement:is-bool-true,value,value-prefix,value-regex executable-bundle extension
    extension:class,path-ancestor file:attribute,mode filesystem-name fsctl-command
    granted-extensions host-special-port iokit:connection,method-number,trap-number
    iokit:user-client-type,usb-interface-class,usb-interface-subclass kernel-mig-routine
    mac:policy-name,syscall-number mach-extension machtrap-number memorystatus-control-command
    message:name,number mount-relative:literal,path,path-prefix,path-regex,prefix,regex,subpath
    necp-client-action notification-payload persona-type privilege-id profile-flag
    process:attribute,is-installer,is-plugin,name,name-regex,path,path-prefix,path-regex
    require-entitlement rootless:boot-device-filter,disk-filter,file-filter,proc-filter
    semaphore-owner signal-number signing-identifier signing-identifier:prefix,regex snapshot-name
    socket:option-level,option-name,protocol state-flag storage-class storage-class-extension
    syscall:group,number system:attribute,container,group target-signing-identifier tty uid
    xattr xattr:prefix,regex xpc-message-name %entitlement-is-present %entitlement-is-bool-true
    """)

MODIFIERS = _expand("""
    assign-storage-class errno fatal grant-extension message no:callout,log,profile,report,sandbox
    no-times partial-symbolication report rootless send-signal telemetry telemetry-backtrace
    termination user-approval EPERM EACCES ENOENT
    """)

PROTOCOLS = ("ip", "ip4", "ip6", "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6")
CONSTANT_PREFIXES = ("AF_", "F_", "FSIOC_", "IPPROTO_", "MSC_", "PF_", "SO_", "SOCK_", "SYS_")


def lineage(operation: str) -> list[str]:
    """Returns the operation, then each wildcard above it, ending at `default`."""
    if operation == "default":
        return [operation]
    words = operation.rstrip("*").split("-")
    wildcards = ("-".join(words[:count]) + "*" for count in range(len(words) - 1, 0, -1))
    return [operation, *(name for name in wildcards if name in OPERATIONS), "default"]


def members(operation: str) -> list[str]:
    """Returns the operations that the kernel checks under this name."""
    # Running a program is checked as process-exec* itself.
    if not operation.endswith("*") or operation == "process-exec*":
        return [operation]
    return sorted(
        name
        for name in OPERATIONS
        if name.startswith(operation[:-1] + "-") and (name[-1] != "*" or name == "process-exec*")
    )


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for this import

    return next(iter(get_close_matches(name[:80], list(known), 1, cutoff)), None)


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    match = nearest(name, known)
    return f"did you mean {match}?" if match else otherwise
