// What a kernel that upstream MLIR has lowered to NVVM asks of a GPU: indexes, barriers and shuffles, on fibres.
#define _GNU_SOURCE
#include <fcntl.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_THREADS = 1024, WARP = 32, STACK_BYTES = 1 << 20 };

typedef struct { int arrived; long round; } Meeting;

static ucontext_t scheduler, fibres[MOST_THREADS];
static int done[MOST_THREADS], threads, current, moved;
static int32_t grid[3], block[3], block_index[3], offered[MOST_THREADS];
static Meeting everyone, warps[MOST_THREADS / WARP];
static void (*body)(char *);
static char *memory;

static void meet(Meeting *meeting, int expected) {
  long round = meeting->round;
  moved = 1;
  if (++meeting->arrived == expected) *meeting = (Meeting){0, round + 1};
  while (meeting->round == round) swapcontext(&fibres[current], &scheduler);
}

static void start(void) {
  body(memory);
  done[current] = moved = 1;
}

static void run_block(char *stacks) {
  for (int thread = 0; thread < threads; thread++) {
    getcontext(&fibres[thread]);
    fibres[thread].uc_stack = (stack_t){.ss_sp = stacks + (size_t)thread * STACK_BYTES, .ss_size = STACK_BYTES};
    fibres[thread].uc_link = &scheduler;
    makecontext(&fibres[thread], start, 0);
    done[thread] = 0;
  }
  for (int left = threads; left;) {
    // The last thread goes first, so that a missing barrier shows.
    for (moved = 0, current = threads - 1; current >= 0; current--)
      if (!done[current]) {
        swapcontext(&scheduler, &fibres[current]);
        left -= done[current];
      }
    if (!moved) {
      fputs("threads wait for others that never come\n", stderr);
      exit(1);
    }
  }
}

// The tensors lie in the file that KERNEL_MEMORY names.
void launch(void (*thread)(char *), int32_t gx, int32_t gy, int32_t gz, int32_t bx, int32_t by, int32_t bz) {
  int file = open(getenv("KERNEL_MEMORY"), O_RDWR);
  memory = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  memcpy(grid, (int32_t[]){gx, gy, gz}, sizeof grid);
  memcpy(block, (int32_t[]){bx, by, bz}, sizeof block);
  body = thread, threads = bx * by * bz;
  int lazily = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  char *stacks = mmap(0, (size_t)threads * STACK_BYTES, PROT_READ | PROT_WRITE, lazily, -1, 0);
  for (block_index[2] = 0; block_index[2] < gz; block_index[2]++)
    for (block_index[1] = 0; block_index[1] < gy; block_index[1]++)
      for (block_index[0] = 0; block_index[0] < gx; block_index[0]++) run_block(stacks);
}

int32_t tid_x(void) { return current % block[0]; }
int32_t tid_y(void) { return current / block[0] % block[1]; }
int32_t tid_z(void) { return current / block[0] / block[1]; }
int32_t ctaid_x(void) { return block_index[0]; }
int32_t ctaid_y(void) { return block_index[1]; }
int32_t ctaid_z(void) { return block_index[2]; }
int32_t laneid(void) { return current % WARP; }
void barrier0(void) { meet(&everyone, threads); }

// MLIR leaves the result from past the edge unspecified, so here it is nonsense.
static int32_t read_lane(int32_t value, int32_t lane) {
  offered[current] = value;
  meet(&warps[current / WARP], WARP);
  int32_t found = lane >= 0 && lane < WARP ? offered[current - laneid() + lane] : 0x5EADBEEF;
  meet(&warps[current / WARP], WARP);
  return found;
}

int32_t shfl_idx(int32_t value, int32_t lane) { return read_lane(value, lane); }
int32_t shfl_bfly(int32_t value, int32_t n) { return read_lane(value, laneid() ^ n); }
int32_t shfl_up(int32_t value, int32_t n) { return read_lane(value, laneid() - n); }
int32_t shfl_down(int32_t value, int32_t n) { return read_lane(value, laneid() + n); }

// The C library's own err by more than the tests allow at the hardest of huge angles.
double precise_sin(double x) { return sinl(x); }
double precise_cos(double x) { return cosl(x); }
double precise_tan(double x) { return tanl(x); }
