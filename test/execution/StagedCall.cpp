//===- StagedCall.cpp - A call's buffers, laid out to expose mistakes -----===//

#include "StagedCall.h"

#include "Environment.h"

#include "opk/Host/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace opk::test {

using Bytes = std::vector<uint8_t>;

constexpr size_t guardSize = 512;
/// NaN in every float type, so that a stray read spoils the result.
constexpr uint8_t poison = 0xff;
/// Neither NaN nor small in any type, and no truth value, so that an element
/// that is not written cannot pass for right.
constexpr uint8_t garbage = 0x5a;

static host::Shape makeStrides(const host::TensorSpec &spec, Strides kind,
                               bool isWritten) {
  size_t rank = spec.shape.size();
  if (kind == Strides::Dense || rank < 2)
    return {};
  host::Shape strides(rank, 1);
  int64_t vector = 16 / getByteWidth(spec.type);
  int64_t inner = spec.shape.back();
  for (size_t i = 0; i + 1 < rank; ++i) {
    size_t axis = kind == Strides::Transposed ? i : rank - 2 - i;
    int64_t stride = kind == Strides::Odd
                         ? (inner + 1) | 1
                         : int64_t(llvm::alignTo(inner + 1, vector));
    strides[axis] = kind == Strides::Reversed ? -stride : stride;
    inner = stride * spec.shape[axis];
  }
  if (kind == Strides::Broadcast && !isWritten)
    strides.front() = 0;
  return strides;
}

/// Gives `operand`, which is dense in its declared layout, strides of a `kind`.
static void spread(host::Operand &operand, const host::Parameter &declared,
                   Strides kind, bool isWritten) {
  if (declared.layout.empty()) {
    operand.strides = makeStrides(operand.spec, kind, isWritten);
    return;
  }
  host::TensorSpec inMemory = operand.spec;
  for (auto [extent, axis] : llvm::zip_equal(inMemory.shape, declared.layout))
    extent = operand.spec.shape[axis];
  // Only along dimension 0 are a test's values made to repeat.
  for (auto [stride, axis] : llvm::zip(
           makeStrides(inMemory, kind, /*isWritten=*/true), declared.layout))
    operand.strides[axis] = stride;
}

llvm::Expected<StagedCall>
StagedCall::create(const host::Function &function,
                   llvm::ArrayRef<host::Tensor> arguments,
                   const Layout &layout) {
  llvm::Expected<host::Call> call = function.planCall(arguments);
  if (!call)
    return call.takeError();
  call->maxTurns = layout.maxTurns;
  StagedCall staged(function, std::move(*call));
  if (llvm::Error error = staged.stageAll(arguments, layout))
    return error;
  return staged;
}

llvm::Error StagedCall::stageAll(llvm::ArrayRef<host::Tensor> arguments,
                                 const Layout &layout) {
  auto getOffset = [&](size_t bit, size_t alignment) {
    return layout.misaligned >> std::min<size_t>(bit, 31) & 1 ? alignment : 0;
  };
  std::vector<bool> isSpread(call.arguments.size());
  for (auto [i, operand] : llvm::enumerate(call.arguments)) {
    if (operand.scalarBits)
      continue;
    bool isOverwritten = false;
    const host::Parameter &own = function->getArguments()[i];
    bool isStrided = own.isStrided;
    size_t alignment = own.alignment;
    for (auto [result, declared] :
         llvm::zip_equal(call.results, function->getResults())) {
      if (!layout.inPlace || declared.mayAlias != i)
        continue;
      isOverwritten = true;
      isStrided &= declared.isStrided && result.spec == operand.spec &&
                   declared.layout == own.layout;
      alignment = std::max(alignment, declared.alignment);
    }
    if (isStrided)
      spread(operand, own, layout.strides, isOverwritten);
    isSpread[i] = isStrided;
    if (llvm::Error error = stage(operand.data, "argument " + llvm::Twine(i),
                                  host::View(operand.spec, operand.strides),
                                  arguments[i].getBytes(),
                                  getOffset(i, alignment), isOverwritten))
      return error;
  }
  for (auto [i, operand, declared] :
       llvm::enumerate(call.results, function->getResults())) {
    if (layout.inPlace && declared.mayAlias) {
      operand.data = call.arguments[*declared.mayAlias].data;
      if (isSpread[*declared.mayAlias])
        operand.strides = call.arguments[*declared.mayAlias].strides;
      continue;
    }
    if (declared.isStrided)
      spread(operand, declared, layout.strides, true);
    if (llvm::Error error =
            stage(operand.data, "result " + llvm::Twine(i),
                  host::View(operand.spec, operand.strides),
                  Bytes(operand.spec.getByteSize(), garbage),
                  getOffset(arguments.size() + i, declared.alignment), true))
      return error;
  }
  if (layout.hasErrorBuffer)
    if (llvm::Error error = stageBuffer(call.errorBuffer, "the error buffer",
                                        OPK_ERROR_BUFFER_SIZE, 0, 8))
      return error;
  // The workspace has the least alignment that the runtime asks for.
  return stageBuffer(call.workspace, "the workspace", call.workspaceSize,
                     poison, OPK_WORKSPACE_ALIGNMENT);
}

llvm::Error StagedCall::stage(void *&pointer, const llvm::Twine &name,
                              const host::View &view,
                              llvm::ArrayRef<uint8_t> contents, size_t offset,
                              bool isWritable) {
  size_t guard = getFlags().exactAllocations ? 0 : guardSize;
  size_t start = guard + offset;
  Bytes staged(start + view.getSpan() + guard, poison);
  view.scatter(contents, llvm::MutableArrayRef(staged).drop_front(start));

  llvm::Expected<host::DeviceBuffer> memory =
      getDevice().allocate(staged.size());
  if (!memory)
    return memory.takeError();
  if (llvm::Error error = getDevice().write(memory->get(), staged))
    return error;
  pointer = static_cast<uint8_t *>(memory->get()) + start + view.getOrigin();
  regions.push_back({name.str(), std::move(*memory), std::move(staged), start,
                     view, isWritable});
  return llvm::Error::success();
}

llvm::Error StagedCall::stageBuffer(void *&pointer, const llvm::Twine &name,
                                    size_t size, uint8_t byte, size_t offset) {
  return stage(pointer, name,
               host::View({host::ElementType::I8, {int64_t(size)}}),
               Bytes(size, byte), offset, /*isWritable=*/true);
}

llvm::Error StagedCall::setArgument(size_t index, const host::Tensor &values) {
  assert(values.getSpec() == call.arguments[index].spec);
  // The tensor arguments have the first regions.
  Region &region = regions[llvm::count_if(
      llvm::ArrayRef(call.arguments).take_front(index),
      [](const host::Operand &operand) { return !operand.scalarBits; })];
  region.view.scatter(
      values.getBytes(),
      llvm::MutableArrayRef(region.staged).drop_front(region.start));
  return getDevice().write(region.memory.get(), region.staged);
}

llvm::Error StagedCall::checkWrites(bool mayHaveRun) const {
  for (const Region &region : regions) {
    Bytes now(region.staged.size());
    if (llvm::Error error = getDevice().read(now, region.memory.get()))
      return error;
    if (mayHaveRun && region.isWritable)
      region.view.forEachRun([&](size_t start, size_t size) {
        std::copy_n(region.staged.data() + region.start + start, size,
                    now.data() + region.start + start);
      });
    if (now == region.staged)
      continue;
    auto changed = llvm::mismatch(now, region.staged).first;
    return host::makeError("byte {0} of {1}, which has {2} bytes, was written",
                           changed - now.begin() - int64_t(region.start),
                           region.name, region.view.getSpan());
  }
  return llvm::Error::success();
}

llvm::Error StagedCall::checkUntouched() const {
  if (llvm::Error error = getDevice().synchronize())
    return error;
  return checkWrites(/*mayHaveRun=*/false);
}

llvm::Expected<host::Outcome> StagedCall::run() const {
  if (llvm::Error error = function->launch(call))
    return error;
  return finish();
}

llvm::Expected<host::Outcome> StagedCall::finish() const {
  if (llvm::Error error = getDevice().synchronize())
    return error;
  if (llvm::Error error = checkWrites(/*mayHaveRun=*/true))
    return error;
  return function->readOutcome(call);
}

} // namespace opk::test
