// Preloaded into every program on the mock Mac. It supplies Darwin's own calls, and in a sandbox it
// asks kernel.py before each operation. A sandbox's number is kept in a limit that Linux ignores,
// because children inherit that whatever their environment.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define LAST_ARGUMENT(type, after) \
    va_list list; va_start(list, after); type last = va_arg(list, type); va_end(list)

static unsigned long sandbox_of(pid_t pid) {
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) || limit.rlim_cur == RLIM_INFINITY) return 0;
    return limit.rlim_cur;
}

// Returns whether the caller's sandbox denies the operation, and if so sets errno.
int lane_denies(const char *operation, const char *target) {
    int before = errno;
    unsigned long sandbox = sandbox_of(0);
    if (!sandbox) return 0;
    struct sockaddr_un kernel = {AF_UNIX, "/.lane/kernel"};
    char question[2 * PATH_MAX], verdict = 'n';
    int size = snprintf(question, sizeof question, "%lu\n%d\n%s\n%s\n%.*s", sandbox, getpid(),
                        program_invocation_short_name, operation, PATH_MAX, target);
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (channel < 0) return 1;
    if (!TEMP_FAILURE_RETRY(REAL(connect)(channel, (struct sockaddr *)&kernel, sizeof kernel))) {
        send(channel, question, size, MSG_NOSIGNAL);
        TEMP_FAILURE_RETRY(read(channel, &verdict, 1));
    }
    close(channel);
    errno = verdict == 'y' ? before : EPERM;
    return verdict != 'y';
}

int sandbox_check(pid_t pid, const char *operation, int type) {
    return operation ? lane_denies(operation, "") : sandbox_of(pid) != 0;
}

unsigned bootstrap_port;
int bootstrap_look_up(unsigned bootstrap, const char *service, unsigned *port) {
    return lane_denies("mach-lookup", service) ? 1100 : 0;
}

static int denies_at(const char *operation, int folder, const char *path) {
    char full[PATH_MAX];
    if (!path || !sandbox_of(0)) return 0;
    if (*path == '/') return lane_denies(operation, path);
    if (folder == AT_FDCWD) snprintf(full, sizeof full, "/.lane/proc/%d/cwd/%s", getpid(), path);
    else snprintf(full, sizeof full, "/.lane/proc/%d/fd/%d/%s", getpid(), folder, path);
    return lane_denies(operation, full);
}

static int denies_open(int folder, const char *path, int flags) {
    if ((flags & O_ACCMODE) != O_WRONLY && denies_at("file-read-data", folder, path)) return 1;
    if (flags & O_CREAT && denies_at("file-write-create", folder, path)) return 1;
    return flags & (O_ACCMODE | O_TRUNC) && denies_at("file-write-data", folder, path);
}

static int denies_access(int folder, const char *path, int mode) {
    if (mode & R_OK && denies_at("file-read-data", folder, path)) return 1;
    return mode & W_OK && denies_at("file-write-data", folder, path);
}

#define OPEN(suffix) \
    int openat##suffix(int folder, const char *path, int flags, ...) { \
        LAST_ARGUMENT(int, flags); \
        return denies_open(folder, path, flags) ? -1 : REAL(openat64)(folder, path, flags, last); \
    } \
    int open##suffix(const char *path, int flags, ...) { \
        LAST_ARGUMENT(int, flags); \
        return openat(AT_FDCWD, path, flags, last); \
    } \
    int __open##suffix##_2(const char *path, int flags) { return open(path, flags); } \
    int __openat##suffix##_2(int at, const char *path, int flags) { return openat(at, path, flags); } \
    int creat##suffix(const char *path, mode_t mode) { \
        return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); \
    } \
    FILE *fopen##suffix(const char *path, const char *mode) { \
        int flags = *mode != 'r' ? O_WRONLY | O_CREAT : strchr(mode, '+') ? O_RDWR : O_RDONLY; \
        return denies_open(AT_FDCWD, path, flags) ? NULL : REAL(fopen64)(path, mode); \
    }
OPEN()
OPEN(64)

DIR *opendir(const char *path) {
    return denies_open(AT_FDCWD, path, O_RDONLY) ? NULL : REAL(opendir)(path);
}

#define GUARD(name, parameters, arguments, denied) \
    int name parameters { return (denied) ? -1 : REAL(name) arguments; }
#define CREATE(folder, path) denies_at("file-write-create", folder, path)
#define UNLINK(folder, path) denies_at("file-write-unlink", folder, path)
#define MOVE(at, from, to_at, to) UNLINK(at, from) || UNLINK(to_at, to) || CREATE(to_at, to)
#define HERE AT_FDCWD
typedef const char *Path;
GUARD(mkdir, (Path p, mode_t m), (p, m), CREATE(HERE, p))
GUARD(mkdirat, (int at, Path p, mode_t m), (at, p, m), CREATE(at, p))
GUARD(symlink, (Path to, Path p), (to, p), CREATE(HERE, p))
GUARD(symlinkat, (Path to, int at, Path p), (to, at, p), CREATE(at, p))
GUARD(link, (Path to, Path p), (to, p), denies_at("file-link", HERE, to) || CREATE(HERE, p))
GUARD(linkat, (int a, Path to, int b, Path p, int f), (a, to, b, p, f),
      denies_at("file-link", a, to) || CREATE(b, p))
GUARD(unlink, (Path p), (p), UNLINK(HERE, p))
GUARD(rmdir, (Path p), (p), UNLINK(HERE, p))
GUARD(unlinkat, (int at, Path p, int f), (at, p, f), UNLINK(at, p))
GUARD(rename, (Path p, Path q), (p, q), MOVE(HERE, p, HERE, q))
GUARD(renameat, (int a, Path p, int b, Path q), (a, p, b, q), MOVE(a, p, b, q))
GUARD(renameat2, (int a, Path p, int b, Path q, unsigned f), (a, p, b, q, f), MOVE(a, p, b, q))
GUARD(access, (Path p, int m), (p, m), denies_access(HERE, p, m))
GUARD(eaccess, (Path p, int m), (p, m), denies_access(HERE, p, m))
GUARD(faccessat, (int at, Path p, int m, int f), (at, p, m, f), denies_access(at, p, m))
GUARD(chmod, (Path p, mode_t m), (p, m), denies_at("file-write-mode", HERE, p))
GUARD(fchmodat, (int at, Path p, mode_t m, int f), (at, p, m, f), denies_at("file-write-mode", at, p))

static const char *relation(pid_t pid) {
    return pid == getpid() ? "self" : sandbox_of(pid) == sandbox_of(0) ? "same-sandbox" : "others";
}
GUARD(kill, (pid_t pid, int number), (pid, number),
      pid > 0 && !REAL(kill)(pid, 0) && lane_denies("signal", relation(pid)))

// Only KERN_PROCARGS2, which a sandbox loses only when both of these operations are denied.
int sysctl(int *name, unsigned count, void *found, size_t *size, void *new, size_t new_size) {
    if (count != 3 || name[0] != 1 || name[1] != 49) return errno = ENOENT, -1;
    if (lane_denies("sysctl-read", "kern.procargs2") &&
        lane_denies("process-info-pidinfo", relation(name[2]))) return -1;
    char path[64];
    snprintf(path, sizeof path, "/.lane/proc/%d/environ", name[2]);
    int file = REAL(openat64)(AT_FDCWD, path, O_RDONLY);
    if (file < 0) return -1;
    *size = read(file, found, *size);
    return close(file);
}

static int denies_address(const char *operation, int descriptor, const void *address, size_t size) {
    char target[128] = "", host[INET6_ADDRSTRLEN];
    const struct sockaddr_un *local = address;
    const struct sockaddr_in *four = address;
    const struct sockaddr_in6 *six = address;
    if (local->sun_family == AF_UNIX) {
        memcpy(target, local->sun_path, size - sizeof(sa_family_t));
        // Darwin has room for 104 bytes, and no abstract names.
        if (!*target || strlen(target) >= 104) return errno = *target ? ENAMETOOLONG : ENOENT;
        return denies_at(operation, AT_FDCWD, target);
    }
    if (four->sin_family == AF_INET) inet_ntop(AF_INET, &four->sin_addr, host, sizeof host);
    else if (six->sin6_family == AF_INET6) inet_ntop(AF_INET6, &six->sin6_addr, host, sizeof host);
    else return 0;
    int type;
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    int loopback = !strcmp(host, "127.0.0.1") || !strcmp(host, "::1");
    snprintf(target, sizeof target, "%s:%s:%d", type == SOCK_STREAM ? "tcp" : "udp",
             loopback ? "localhost" : host, ntohs(four->sin_port));
    return lane_denies(operation, target);
}
GUARD(connect, (int d, __CONST_SOCKADDR_ARG a, socklen_t n), (d, a, n),
      denies_address("network-outbound", d, a.__sockaddr__, n))
GUARD(bind, (int d, __CONST_SOCKADDR_ARG a, socklen_t n), (d, a, n),
      denies_address("network-bind", d, a.__sockaddr__, n))

int ioctl(int descriptor, unsigned long request, ...) {
    LAST_ARGUMENT(void *, request);
    if (request == TIOCSTI && lane_denies("file-ioctl", "2147578994")) return -1;
    return REAL(ioctl)(descriptor, request, last);
}

int getsockopt(int descriptor, int level, int name, void *value, socklen_t *size) {
    // LOCAL_PEERPID. The process id comes first in Linux's credentials, and the rest is cut off.
    if (level == 0 && name == 2) level = SOL_SOCKET, name = SO_PEERCRED;
    return REAL(getsockopt)(descriptor, level, name, value, size);
}

#define F_GETPATH 50
#define F_FULLFSYNC 51
#define FCNTL(name) \
    int name(int descriptor, int command, ...) { \
        LAST_ARGUMENT(char *, command); \
        if (command == F_FULLFSYNC) return fsync(descriptor); \
        if (command != F_GETPATH) return REAL(name)(descriptor, command, last); \
        char link[64]; \
        snprintf(link, sizeof link, "/.lane/proc/self/fd/%d", descriptor); \
        ssize_t size = readlink(link, last, 1023); \
        return size < 0 ? -1 : (last[size] = 0); \
    }
FCNTL(fcntl)
FCNTL(fcntl64)

// The user's own folders: for data, temporary files and caches.
size_t confstr(int name, char *buffer, size_t size) {
    if (name < 65536 || name > 65538) return REAL(confstr)(name, buffer, size);
    return snprintf(buffer, size, "/var/folders/zz/lane/%c/", "0TC"[name - 65536]) + 1;
}

int uname(struct utsname *names) {
    int result = REAL(uname)(names);
    strcpy(names->sysname, "Darwin");
    strcpy(names->release, "24.0.0");
    return result;
}
