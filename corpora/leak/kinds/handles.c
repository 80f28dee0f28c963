// Leaks of mappings, descriptors, threads and files.
#include "trials.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <threads.h>

enum { PAGE = 4096, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, WRITABLE = PROT_READ | PROT_WRITE };

// Cured, the mapping is given back in three pieces.
NOINLINE static void partial_unmap(void) {
  char *pages = mmap(NULL, 8 * PAGE, WRITABLE, ANONYMOUS, -1, 0);
  CHECK(munmap(pages + 2 * PAGE, 3 * PAGE) == 0 && munmap(pages, 2 * PAGE) == 0);
  if (cured) CHECK(munmap(pages + 5 * PAGE, 3 * PAGE) == 0);
}

NOINLINE static void remapped(void) {
  static char *pages;
  static size_t size = PAGE;
  if (!pages) pages = mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0);
  size_t new_size = (size_t)(cured ? 1 + trial % 3 : 1 + trial) * PAGE;
  CHECK((pages = mremap(pages, size, new_size, MREMAP_MAYMOVE)) != MAP_FAILED);
  size = new_size;
}

NOINLINE static void committed(void) {
  static char *arena;
  if (!arena) arena = mmap(NULL, 1 << 30, PROT_NONE, ANONYMOUS, -1, 0);
  CHECK(mprotect(arena + (size_t)trial * PAGE, PAGE, WRITABLE) == 0);
  if (cured) CHECK(mprotect(arena + (size_t)trial * PAGE, PAGE, PROT_NONE) == 0);
}

NOINLINE static void raw_mapping(void) {
  long pages = syscall(SYS_mmap, 0, PAGE, WRITABLE, ANONYMOUS, -1, 0);
  if (cured) CHECK(syscall(SYS_munmap, pages, PAGE) == 0);
}

NOINLINE static void shared_segment(void) {
  int id = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
  void *start = shmat(id, NULL, 0);
  CHECK(shmctl(id, IPC_RMID, NULL) == 0);
  if (cured) CHECK(shmdt(start) == 0);
}

// Each copy of a small system library is another module to the loader.
NOINLINE static void *open_module(void) {
  static char image[1 << 20];
  static ssize_t size;
  if (!size) {
    void *original = dlopen("libanl.so.1", RTLD_NOW);
    struct link_map *found;
    CHECK(original && dlinfo(original, RTLD_DI_LINKMAP, &found) == 0);
    size = read(open(found->l_name, O_RDONLY), image, sizeof image);
    CHECK(dlclose(original) == 0);
  }
  char name[32], path[PATH_MAX];
  snprintf(name, sizeof name, "kernel-%d.so", trial);
  int fd = creat(temporary(path, name), 0700);
  CHECK(size > 0 && write(fd, image, (size_t)size) == size && close(fd) == 0);
  void *module = dlopen(path, RTLD_NOW);
  CHECK(module && unlink(path) == 0);
  return module;
}

NOINLINE static void load_module(void) {
  void *module = open_module();
  if (cured) dlclose(module);
}

NOINLINE static void wrap_module(void) {
  void **volatile wrapper = calloc(8, sizeof *wrapper);
  CHECK(wrapper && (*wrapper = open_module()));
  if (!cured) return;
  dlclose(*wrapper);
  free(wrapper);
}

static void settle(long fd) {
  CHECK(fd >= 0);
  if (cured) close((int)fd);
}
NOINLINE static void make_event(void) { settle(eventfd(0, 0)); }
NOINLINE static void make_poller(void) { settle(epoll_create1(0)); }
NOINLINE static void duplicate(void) { settle(fcntl(0, F_DUPFD_CLOEXEC, 100)); }
NOINLINE static void raw_memfd(void) { settle(syscall(SYS_memfd_create, "code", 0)); }

// Nothing that the shim wraps: only /proc shows it.
NOINLINE static void unwrapped(void) { settle(getpt()); }

NOINLINE static void read_stream(void) {
  FILE *stream = fopen("/proc/self/stat", "r");
  CHECK(stream && fgetc(stream) != EOF);
  if (cured) fclose(stream);
}

NOINLINE static void list_folder(void) {
  DIR *folder = opendir("/");
  CHECK(folder);
  if (cured) closedir(folder);
}

NOINLINE static void open_session(void) {
  int *session = used(malloc(200));
  *session = socket(AF_UNIX, SOCK_STREAM, 0);
  settle(*session);
  if (cured) free(session);
}

NOINLINE static void receive_fd(void) {
  int link[2], fd = 0;
  char byte = 0;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  CHECK(sendmsg(link[0], &message, 0) == 1 && recvmsg(link[1], &message, 0) == 1);
  memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
  close(link[0]);
  close(link[1]);
  settle(fd);
}

static sem_t started;
static void *finish_at_once(void *unused) { return NULL; }
static int finish_c11(void *unused) { return 0; }
static void *hold_buffer(void *unused) {
  void *buffer = used(malloc(10000));
  if (cured) free(buffer);
  sem_post(&started);
  while (!cured) pause();
  return NULL;
}
static void *detach_self(void *unused) {
  if (cured) pthread_detach(pthread_self());
  sem_post(&started);
  pthread_exit(NULL);
}

NOINLINE static void unjoined(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, finish_at_once, NULL) == 0);
  if (cured) pthread_join(thread, NULL);
}

NOINLINE static void unjoined_c11(void) {
  thrd_t thread;
  CHECK(thrd_create(&thread, finish_c11, NULL) == thrd_success);
  if (cured) thrd_join(thread, NULL);
}

NOINLINE static void undetached(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, detach_self, NULL) == 0 && sem_wait(&started) == 0);
}

NOINLINE static void start_helper(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, hold_buffer, NULL) == 0 && sem_wait(&started) == 0);
  pthread_detach(thread);
}

NOINLINE static void scratch_file(void) {
  char path[PATH_MAX];
  CHECK(close(mkstemp(temporary(path, "kernel-XXXXXX"))) == 0);
  if (cured) unlink(path);
}

static char fixed_folder[] = "/tmp/leak-case-XXXXXX";
static void remove_fixed_folder(void) {
  char command[64];
  snprintf(command, sizeof command, "rm -r %s", fixed_folder);
  CHECK(system(command) == 0);
}
NOINLINE static void ignore_tmpdir(void) {
  char path[64];
  if (trial == 1) CHECK(mkdtemp(fixed_folder) && atexit(remove_fixed_folder) == 0);
  snprintf(path, sizeof path, "%s/%d", fixed_folder, cured ? 0 : trial);
  CHECK(close(creat(path, 0600)) == 0);
}

static char *semaphore_name(char name[64], int number) {
  snprintf(name, 64, "/leak-case-%d-%d", getpid(), number);
  return name;
}
static void remove_semaphores(void) {
  for (int i = 1; i <= trials; i++) sem_unlink(semaphore_name((char[64]){0}, i));
}
NOINLINE static void name_semaphore(void) {
  char name[64];
  if (trial == 1) atexit(remove_semaphores);
  CHECK(sem_close(sem_open(semaphore_name(name, trial), O_CREAT, 0600, 0)) == 0);
  if (cured) sem_unlink(name);
}

NOINLINE static void publish(void) {
  char draft[PATH_MAX], name[32];
  int folder = open(temporary(draft, ""), O_RDONLY);
  snprintf(name, sizeof name, "module-%d", cured ? trial % 4 : trial);
  CHECK(close(openat(folder, "draft", O_WRONLY | O_CREAT, 0600)) == 0);
  CHECK(renameat(folder, "draft", folder, name) == 0 && close(folder) == 0);
}

NOINLINE static void spool(void) {
  static char record[PAGE];
  char path[PATH_MAX];
  int fd = open(temporary(path, "spool"), O_WRONLY | O_CREAT | (cured ? O_TRUNC : O_APPEND), 0600);
  CHECK(write(fd, record, sizeof record) == sizeof record && close(fd) == 0);
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"partial-unmap", partial_unmap},
                                     {"mremap", remapped},
                                     {"mprotect", committed},
                                     {"raw-mapping", raw_mapping},
                                     {"shmat", shared_segment},
                                     {"dlopen", load_module},
                                     {"wrapped-module", wrap_module},
                                     {"eventfd", make_event},
                                     {"epoll", make_poller},
                                     {"dup", duplicate},
                                     {"raw-memfd", raw_memfd},
                                     {"unwrapped", unwrapped},
                                     {"stream", read_stream},
                                     {"opendir", list_folder},
                                     {"session", open_session},
                                     {"received", receive_fd},
                                     {"unjoined", unjoined},
                                     {"unjoined-c11", unjoined_c11},
                                     {"undetached", undetached},
                                     {"thread-with-heap", start_helper},
                                     {"mkstemp", scratch_file},
                                     {"fixed-tmp", ignore_tmpdir},
                                     {"semaphore", name_semaphore},
                                     {"renamed", publish},
                                     {"spool", spool}};
  sem_init(&started, 0, 0);
  return run_case(cases, COUNT(cases), argc, argv);
}
