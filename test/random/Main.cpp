//===- Main.cpp - Checks random programs against the reference ------------===//

#include "Check.h"
#include "Child.h"
#include "Shrink.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <cstring>
#include <sys/time.h>

namespace opk::tester {
namespace {

namespace cl = llvm::cl;
using llvm::formatv;
using llvm::StringRef;

cl::OptionCategory category("Options");

template <typename T>
struct Flag : cl::opt<T> {
  template <typename... Modifiers>
  Flag(StringRef name, const T &initial, StringRef help,
       const Modifiers &...modifiers)
      : cl::opt<T>(name, cl::init(initial), cl::desc(help), cl::cat(category),
                   modifiers...) {}
};

enum class Device : uint8_t { Emulator, Cuda };

Flag<Device> device("device", Device::Emulator, "Where to run",
                    cl::values(clEnumValN(Device::Emulator, "emulator", ""),
                               clEnumValN(Device::Cuda, "cuda", "")));
Flag<uint64_t> firstSeed("seed", 0, "The seed of the first program");
Flag<uint64_t> count("count", 100, "How many programs, each of the next seed");
Flag<unsigned> jobs("jobs", 1, "How many processes share them");
Flag<std::string> replay("replay", "", "Check the one case that was printed");
Flag<unsigned> maxFailures("max-failures", 1, "Failures that stop a process");
Flag<unsigned> trials("trials", 300, "Smaller cases to try after a failure");
Flag<unsigned> timeout("timeout", 120, "Seconds after which a program hangs");
Flag<bool> assemble("assemble", false, "Run ptxas for the emulator too");
Flag<bool> allVariants("all-variants", false, "Compile unlaunched kernels too");
Flag<bool> coverage("coverage", false, "Count the ops, schedules and results");
Flag<Fault> fault(
    "plant", Fault::None, "Miscompile on purpose, to test the tester",
    cl::values(clEnumValN(Fault::Barrier, "barrier", "Remove a barrier"),
               clEnumValN(Fault::Tail, "tail", "End reductions one short"),
               clEnumValN(Fault::Identity, "identity", "Reduce from zero")));

constexpr llvm::StringLiteral programs = "Programs";

/// On the emulator, a read past the end of a buffer is a fault.
llvm::Error openDevice() {
  bool useCuda = device == Device::Cuda;
  return test::openDevice({.useCuda = useCuda, .exactAllocations = !useCuda});
}

llvm::Error checkInTime(const Case &drawn, Tally &tally) {
  // The emulator's own time is a measure that holds on a busy machine too.
  itimerval limit = {.it_interval = {}, .it_value = {timeout, 0}};
  setitimer(device == Device::Cuda ? ITIMER_REAL : ITIMER_PROF, &limit,
            nullptr);
  return check(drawn, {device == Device::Cuda, assemble, allVariants, fault},
               tally);
}

/// Why a case fails in a process of its own, or nothing.
std::string findFailure(const Case &drawn) {
  Child::Ending ending = Child([&](llvm::raw_ostream &reply) {
                           Tally unused;
                           llvm::Error error = openDevice();
                           reply
                               << toString(error ? std::move(error)
                                                 : checkInTime(drawn, unused));
                         }).wait();
  if (ending.signal == SIGALRM || ending.signal == SIGPROF)
    return formatv("it hangs: no end after {0} seconds", unsigned(timeout));
  if (ending.signal != 0)
    return formatv("it crashes: {0}", strsignal(ending.signal));
  return ending.reply;
}

void report(uint64_t seed) {
  Case drawn = Case::draw(Choices(seed));
  std::string failure = findFailure(drawn);
  std::string stage = StringRef(failure).split(':').first.str();
  if (failure.empty())
    failure = "it does not fail a second time";
  else if (stage != "it hangs")
    drawn = shrink(drawn, trials, [&](const Case &smaller) {
      std::string other = findFailure(smaller);
      if (!StringRef(other).starts_with(stage))
        return false;
      failure = other;
      return true;
    });
  llvm::outs() << formatv("FAILED seed {0}: {1}\n{2}\n", seed, failure,
                          drawn.str())
                      .str();
}

/// Checks every `jobs`th program from the `first` on, until one fails.
void checkUntilFailure(uint64_t first, llvm::raw_ostream &reply) {
  llvm::cantFail(openDevice());
  for (uint64_t i = first; i < count; i += jobs) {
    Tally tally;
    if (llvm::Error error =
            checkInTime(Case::draw(Choices(firstSeed + i)), tally)) {
      std::string text = toString(std::move(error));
      llvm::errs() << formatv("seed {0}: {1}\n", firstSeed + i,
                              StringRef(text).split('\n').first);
      return;
    }
    tally.add(programs, "passed");
    reply << tally.encode();
  }
}

Tally checkShard(uint64_t shard) {
  Tally tally;
  auto getNext = [&] {
    return shard + jobs * uint64_t(tally.get(programs, "passed") +
                                   tally.get(programs, "failed"));
  };
  while (getNext() < count && tally.get(programs, "failed") < maxFailures) {
    tally.merge(Child([&](llvm::raw_ostream &reply) {
                  checkUntilFailure(getNext(), reply);
                })
                    .wait()
                    .reply);
    if (getNext() < count) {
      report(firstSeed + getNext());
      tally.add(programs, "failed");
    }
  }
  return tally;
}

bool checkAll() {
  std::vector<Child> shards;
  shards.reserve(jobs);
  for (unsigned i = 0; i < jobs; ++i)
    shards.emplace_back(
        [&](llvm::raw_ostream &reply) { reply << checkShard(i).encode(); });
  Tally tally;
  for (const Child &shard : shards)
    tally.merge(shard.wait().reply);
  if (coverage)
    tally.print(llvm::outs());
  auto passed = uint64_t(tally.get(programs, "passed"));
  llvm::outs() << formatv("{0} of {1} programs passed, and {2} failed\n",
                          passed, uint64_t(count),
                          uint64_t(tally.get(programs, "failed")));
  return passed == count;
}

bool checkOne(const Tape &tape) {
  Case drawn = Case::draw(Choices(tape));
  llvm::outs() << drawn.str();
  std::string failure = findFailure(drawn);
  llvm::outs() << (failure.empty() ? "passed" : "FAILED: " + failure) << "\n";
  return failure.empty();
}

int run() {
  std::optional<Tape> tape = parseTape(replay);
  if (jobs == 0 || (!replay.empty() && !tape)) {
    llvm::errs() << "error: "
                 << (jobs == 0 ? "--jobs must be at least 1"
                               : "--replay takes what a failure has printed")
                 << "\n";
    return 2;
  }
  Child::Ending opening = Child([](llvm::raw_ostream &reply) {
                            reply << toString(openDevice());
                          }).wait();
  if (!opening.reply.empty()) {
    llvm::errs() << "error: " << opening.reply << "\n";
    return 1;
  }
  return (tape ? checkOne(*tape) : checkAll()) ? 0 : 1;
}

} // namespace
} // namespace opk::tester

int main(int argc, char **argv) {
  using namespace opk::tester;
  registerCompilerFlags();
  cl::HideUnrelatedOptions(category);
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Checks random programs against the reference\n",
          &llvm::errs()))
    return 2;
  return run();
}
