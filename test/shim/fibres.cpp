// Runs a grid, one block after another. A thread runs until it ends or must wait, and only then costs a stack.
#include <csetjmp>
#include <csignal>
#include <cmath>
#include <cstring>
#include <deque>
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

#include "shim.h"

namespace shim {
Index thread, block;
u32 lane, warp_size;

namespace {
constexpr u64 MOST_THREADS = 1024, STACK_BYTES = 1 << 20;

struct Fibre { ucontext_t context; u32 number; };
struct Meeting { std::vector<Fibre *> waiting; u32 round; u64 values[2][64]; };

Fibre fibres[MOST_THREADS], *self;
Meeting everyone, warps[MOST_THREADS / 32];
std::deque<Fibre *> ready;
ucontext_t scheduler;
sigjmp_buf escape;
const char *problem, *parameters;
void (*entry)(const char *);
Index shape;
u32 threads, started, ended;
bool backwards;

void become(u32 number) {
  self->number = number;
  thread = {number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y};
  lane = number % warp_size;
}

void work() {
  for (; started < threads; ended++) {
    const u32 turn = started++;
    become(backwards ? threads - 1 - turn : turn);
    entry(parameters);
  }
}

void gather(Meeting &meeting, u32 count) {
  if (meeting.waiting.size() + 1 < count) {
    meeting.waiting.push_back(self);
    swapcontext(&self->context, &scheduler);
    return;
  }
  ready.insert(ready.end(), meeting.waiting.begin(), meeting.waiting.end());
  meeting.waiting.clear();
  meeting.round++;
}

void run_block() {
  constexpr int FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  static char *stacks = (char *)mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, FLAGS, -1, 0);
  started = ended = 0;
  for (u32 used = 0; ended < threads; swapcontext(&scheduler, &self->context)) {
    if (started < threads) {
      self = &fibres[used];
      getcontext(&self->context);
      self->context.uc_stack = {stacks + STACK_BYTES * used++, 0, STACK_BYTES};
      self->context.uc_link = &scheduler;
      makecontext(&self->context, work, 0);
    } else if (ready.empty()) {
      fault("some threads wait at a barrier or a warp operation that the others never reach");
    } else {
      self = ready.front();
      ready.pop_front();
      become(self->number);
    }
  }
}

void caught(int number) {
  fault(number == SIGSEGV || number == SIGBUS ? "an address is not mapped" : "its C++ has undefined behaviour");
}
}

void fault(const char *text) {
  problem = text;
  siglongjmp(escape, 1);
}

void barrier() { gather(everyone, threads); }

const u64 *meet(u64 value) {
  Meeting &warp = warps[self->number / warp_size];
  // The first lane out may bring its next value before the last has read these.
  u64 *values = warp.values[warp.round % 2];
  values[lane] = value;
  gather(warp, warp_size);
  return values;
}

u64 ballot(bool holds) {
  u64 lanes = 0;
  const u64 *all = meet(holds);
  for (u32 other = 0; other < warp_size; other++) lanes |= all[other] << other;
  return lanes;
}

void pause() {
  if (ready.empty() && started == threads) return;
  ready.push_back(self);
  swapcontext(&self->context, &scheduler);
}

f64 decode(u64 bits, Format form) {
  const int top = (1 << form.exponent) - 1, unit = 1 << form.fraction;
  const int exponent = bits >> form.fraction & top, fraction = bits & (unit - 1);
  f64 value = std::ldexp(fraction + unit * (exponent > 0), std::max(exponent, 1) - top / 2 - form.fraction);
  if (exponent == top && (form.infinite || fraction == unit - 1)) value = fraction ? NAN : INFINITY;
  return bits >> (form.exponent + form.fraction) & 1 ? -value : value;
}

u64 encode(f64 value, Format form, bool saturate) {
  const int least = 2 - (1 << (form.exponent - 1));
  const u64 sign = 1 << (form.exponent + form.fraction), beyond = sign - (form.infinite ? 1 << form.fraction : 1);
  if (std::isnan(value)) return sign - 1;
  const f64 size = std::fmin(std::fabs(value), 0x1p200);
  const int exponent = size ? std::max(std::ilogb(size), least) : least;
  const u64 code = (u64(exponent - least) << form.fraction) + std::llrint(std::ldexp(size, form.fraction - exponent));
  return std::min(code, beyond - saturate) | sign * std::signbit(value);
}

// Gives what went wrong, if anything did. `memory` is the kernel's shared memory, from its start to its end.
extern "C" const char *run(
    void (*kernel)(const char *), const char *given, const Index *grid, const Index *size, u32 warp, char **memory) {
  entry = kernel, parameters = given, shape = *size, warp_size = warp, problem = nullptr;
  threads = shape.x * shape.y * shape.z;
  constexpr int SIGNALS[] = {SIGILL, SIGTRAP, SIGFPE, SIGSEGV, SIGBUS};
  struct sigaction catcher = {}, before[std::size(SIGNALS)];
  catcher.sa_handler = caught;
  for (u32 n = 0; n < std::size(SIGNALS); n++) sigaction(SIGNALS[n], &catcher, &before[n]);
  if (!sigsetjmp(escape, 1)) {
    for (block.z = 0; block.z < grid->z; block.z++)
      for (block.y = 0; block.y < grid->y; block.y++)
        for (block.x = 0; block.x < grid->x; block.x++) {
          // Neither the order of the threads nor what a block finds in shared memory may matter.
          backwards = (block.x + block.y + block.z) % 2;
          std::memset(memory[0], 0xCD, memory[1] - memory[0]);
          run_block();
        }
  }
  for (u32 n = 0; n < std::size(SIGNALS); n++) sigaction(SIGNALS[n], &before[n], nullptr);
  ready.clear();
  everyone.waiting.clear();
  for (Meeting &meeting : warps) meeting.waiting.clear();
  return problem;
}
}
