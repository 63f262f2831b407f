//===- Sweep.cpp - Finds a module's thresholds, and tests both sides ------===//

#include "Sweep.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

namespace opk::test {
namespace {

/// So few that small tensors fill the device.
constexpr uint32_t multiprocessorCount = 4;
constexpr int64_t maxBytes = int64_t(16) << 20;

struct Case {
  const ShapeFamily *family;
  int64_t rows, width;
  /// As in a `Layout`.
  uint32_t misaligned;
  /// The kernels that are launched, and the shapes of their blocks.
  std::string launches = {};
  std::vector<std::string> kernels = {};
};

/// 1 to 8, and then four numbers to each doubling.
std::vector<int64_t> getLadder(int64_t limit) {
  std::vector<int64_t> ladder = {1, 2, 3};
  for (int64_t unit = 1; 4 * unit <= limit; unit *= 2)
    for (int64_t multiple : {4, 5, 6, 7})
      ladder.push_back(multiple * unit);
  return ladder;
}

/// Widths of whole vectors, or with `isRagged` the others, that lie at or next
/// to a rung of the ladder.
std::vector<int64_t> getWidths(int64_t vector, bool isRagged) {
  std::set<int64_t> widths;
  for (int64_t rung : getLadder(maxBytes / 16)) {
    if (isRagged)
      widths.insert({rung * vector - 1, rung * vector + 1});
    else
      widths.insert({rung * vector, (rung + 1) * vector});
  }
  if (!isRagged)
    return {widths.begin(), widths.end()};
  widths.insert({1, 3});
  // Narrower vectors may serve these.
  for (int64_t part = 2; part < vector; part *= 2)
    for (int64_t parts : {3, 17, 65, 1025})
      widths.insert(parts * part);
  return {widths.begin(), widths.end()};
}

int64_t getMaxMatrixSize() { return getEmulator() ? 200 : 1024; }

std::vector<int64_t> getMatrixWidths(int64_t vector, bool isRagged) {
  std::vector<int64_t> widths;
  for (int64_t width = 1; width <= getMaxMatrixSize(); ++width)
    if ((width % vector != 0) == isRagged)
      widths.push_back(width);
  return widths;
}

/// As much work as three of the largest matrices, in at most `elements`.
int64_t getMaxBatch(int64_t width, int64_t elements) {
  double ratio = double(getMaxMatrixSize()) / double(width);
  return std::min(int64_t(3 * std::pow(ratio, 3)), elements / (width * width));
}

class Sweep {
public:
  Sweep(const Program &program, const SweepOptions &options)
      : program(program), options(options), function(program.getFunction()),
        type(function.getArguments().front().spec.type) {}

  /// Plans every pair of sizes, and notes the cases worth running.
  llvm::Error explore(const ShapeFamily &family, bool isRagged,
                      uint32_t misaligned) {
    std::vector<int64_t> widths =
        (options.ofMatrices ? getMatrixWidths : getWidths)(getVectorWidth(type),
                                                           isRagged);
    int64_t maxElements = maxBytes / getByteWidth(type);
    std::vector<Case> fewerRows;
    for (int64_t rows = 1; rows <= maxElements; rows = 2 * rows + 1) {
      std::vector<Case> line;
      for (int64_t width : widths) {
        if (rows > (options.ofMatrices ? getMaxBatch(width, maxElements)
                                       : maxElements / width))
          break;
        Case next = {&family, rows, width, misaligned};
        if (llvm::Error error = plan(next))
          return error;
        note(next, isRagged);
        if (!line.empty())
          noteThreshold(line.back(), next);
        if (line.size() < fewerRows.size())
          noteThreshold(fewerRows[line.size()], next);
        line.push_back(std::move(next));
      }
      fewerRows = std::move(line);
    }
    return llvm::Error::success();
  }

  /// Runs the cases, and gives the kernels that they launched.
  std::set<std::string> run() {
    std::map<std::tuple<int64_t, int64_t, uint32_t, const ShapeFamily *>, Case>
        cases;
    for (const Case &next : llvm::make_second_range(smallest))
      cases.insert(
          {{next.width, next.rows, next.misaligned, next.family}, next});

    std::set<std::string> launched;
    Scenario scenario = {.multiprocessorCount = multiprocessorCount};
    for (const Case &next : llvm::make_second_range(cases)) {
      Tensors arguments =
          makeArguments(program, (*next.family)(next.rows, next.width));
      if (options.prepare)
        options.prepare(arguments);
      scenario.layout.misaligned = next.misaligned;
      scenario.reverseOrder = !scenario.reverseOrder;
      ++scenario.seed;
      for (const host::LaunchRecord &launch :
           check(program, arguments, scenario).launches)
        launched.insert(launch.name);
    }
    return launched;
  }

private:
  llvm::Error plan(Case &next) {
    std::vector<host::Operand> operands;
    for (auto [shape, parameter] : llvm::zip_equal(
             (*next.family)(next.rows, next.width), function.getArguments()))
      operands.push_back(
          parameter.isScalar
              ? host::Operand{parameter.spec, nullptr, shape.front()}
              : host::Operand{{parameter.spec.type, shape}});
    llvm::Expected<host::Call> call = function.planCall(std::move(operands));
    if (!call)
      return call.takeError();

    // Nothing runs, so the addresses need only be far apart.
    uintptr_t address = 0;
    auto place = [&](size_t offset) {
      address += uintptr_t(1) << 32;
      return reinterpret_cast<void *>(address + offset); // NOLINT
    };
    uint32_t misaligned = next.misaligned;
    for (host::Operand &operand :
         llvm::concat<host::Operand>(call->arguments, call->results)) {
      operand.data =
          place(misaligned & 1 ? getByteWidth(operand.spec.type) : 0);
      misaligned >>= 1;
    }
    call->workspace = place(OPK_WORKSPACE_ALIGNMENT);
    if (llvm::Error error = function.launch(*call))
      return error;

    for (const host::LaunchRecord &launch : getDevice().takeLaunches()) {
      // One more step of a blocked algorithm is no threshold.
      if (llvm::is_contained(next.kernels, launch.name))
        continue;
      next.kernels.push_back(launch.name);
      next.launches +=
          launch.name + "/" +
          std::to_string(options.everyBlockSize ? launch.blockX : 0) + "/" +
          std::to_string(launch.clusterX) + " ";
    }
    return llvm::Error::success();
  }

  void keepSmallest(const std::string &purpose, const Case &next) {
    Case &kept = smallest.insert({purpose, next}).first->second;
    if (next.rows * next.width < kept.rows * kept.width)
      kept = next;
  }

  void note(const Case &next, bool isRagged) {
    // One row cannot show how rows are told apart, so prefer several.
    for (const std::string &kernel : next.kernels)
      keepSmallest(kernel + (next.rows == 1 ? " on one row" : " on several"),
                   next);
    if (!getFlags().smallestShapes && next.rows > 1)
      keepSmallest(next.launches + (isRagged ? "ragged " : "") +
                       (next.misaligned ? "misaligned " : "") +
                       std::to_string(reinterpret_cast<uintptr_t>(next.family)),
                   next);
  }

  void noteThreshold(const Case &below, const Case &above) {
    if (getFlags().smallestShapes || below.launches == above.launches)
      return;
    std::string threshold = below.launches + "to " + above.launches;
    keepSmallest("below " + threshold, below);
    keepSmallest("above " + threshold, above);
  }

  const Program &program;
  SweepOptions options;
  const host::Function &function;
  ElementType type;
  /// For each purpose, the smallest case that serves it.
  std::map<std::string, Case> smallest;
};

} // namespace

void raiseSeams(Tensor &matrix, unsigned axis) {
  constexpr int64_t end = 9, tile = 2048;
  int64_t length = matrix.getShape()[axis], width = matrix.getShape()[1];
  double rise = std::max(std::log(length) - 4, 0.0);
  for (int64_t i = 0; i < matrix.size(); ++i) {
    int64_t position = axis == 0 ? i / width : i % width;
    if (position < end || position >= length - end || (position + 1) % tile < 2)
      matrix.setFloat(i, matrix.getNumber(i) + rise);
  }
}

void checkEverySchedule(const Program &program,
                        const std::vector<ShapeFamily> &families,
                        const SweepOptions &options) {
  if (!program)
    return;
  Sweep sweep(program, options);
  setConditions({.architecture = program.getArchitecture(),
                 .multiprocessorCount = multiprocessorCount,
                 .isDryRun = true});
  getDevice().takeLaunches();
  auto allArguments = llvm::maskTrailingOnes<uint32_t>(
      program.getFunction().getArguments().size());
  for (const ShapeFamily &family : families)
    for (bool isRagged : {false, true})
      for (uint32_t misaligned : {uint32_t(0), allTensors, allArguments})
        ASSERT_SUCCEEDS(sweep.explore(family, isRagged, misaligned));

  std::set<std::string> launched = sweep.run();
  if (testing::Test::HasFailure())
    return;
  EXPECT_FALSE(launched.empty());
  if (options.ofMatrices && getEmulator())
    return;
  for (const auto &[name, description] : program.getKernels())
    if (llvm::StringRef text = description;
        !text.contains("index = 64") &&
        (options.outOfReach.empty() || !text.contains(options.outOfReach)))
      EXPECT_TRUE(launched.contains(name))
          << "no shape launched " << name << ": " << description;
}

} // namespace opk::test
