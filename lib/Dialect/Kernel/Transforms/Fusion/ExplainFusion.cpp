//===- ExplainFusion.cpp - Why each temporary is left ---------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::opk {
#define GEN_PASS_DEF_EXPLAINFUSIONPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

static StringRef explainRows(StoreOp source, LoadOp load) {
  RunOp producer = getKernel(source), consumer = getKernel(load);
  if (!isElementwise(consumer) &&
      (hasOwnSchedule(producer) || hasOwnSchedule(consumer)))
    return "a scan or a selection shares no kernel with another pass over the "
           "rows";
  if (!isElementwise(consumer) &&
      (producer.getReduced() != consumer.getReduced() ||
       producer.getExtents().size() != consumer.getExtents().size()))
    return "the two reduce different dimensions";
  if (!canShareRegisters(producer, consumer))
    return "the sums of both would not fit in registers";
  if (mayBeBroadcast(load))
    return "a dynamic extent may be 1, and be broadcast; opk.dims or "
           "opk.assume can rule that out";
  return "it comes from a reduction, and is read at other positions than its "
         "row's own";
}

static StringRef explainFormula(StoreOp source, LoadOp load) {
  if (!canReindex(source, load))
    return "it is read in another shape, which would take a division for each "
           "element";
  if (!canInline(source, load))
    return "each of its indices must be checked, and the reader may skip some";
  return "computing it again where it is read would cost more than storing it";
}

static StringRef explain(MemoryAccess write, Operation *reader) {
  Operation *producer = getEnclosingKernel(write);
  auto load = dyn_cast<LoadOp>(reader);
  if (!load)
    return "a loop or a conditional carries it";
  Operation *consumer = getEnclosingKernel(load);
  if (!isa<RunOp>(producer) || !isa<RunOp>(consumer))
    return "one of the two is an algorithm with a schedule of its own";
  if (getLabel(consumer) == "copy")
    return "the result may share its buffer with an argument that is still "
           "read";
  if (producer->getParentOfType<plan::WhileOp>() !=
          consumer->getParentOfType<plan::WhileOp>() ||
      producer->getParentOfType<plan::IfOp>() !=
          consumer->getParentOfType<plan::IfOp>())
    return "it is read across the edge of a loop or a conditional";
  if (auto variant = consumer->getParentOfType<plan::VariantOp>();
      variant && variant.getAddressGuard())
    return "the reader may run in place, and nothing fuses into such a kernel";
  StoreOp source = getSource(load);
  if (!source)
    return "it is written in several parts";
  RunOp from = getKernel(source), to = getKernel(load);
  if (!isWorthFusing(from, to))
    return clashesWithTranspose(from, to) || clashesWithTranspose(to, from)
               ? "a transpose needs a schedule that a reduction cannot share"
               : "one kernel would run short of registers";
  return isElementwise(from) ? explainFormula(source, load)
                             : explainRows(source, load);
}

/// As `opk-run` takes a tensor, with `?` for a dynamic extent.
static std::string describe(Type type) {
  return StringRef(llvm::to_string(type))
      .drop_until([](char c) { return c == '<'; })
      .drop_front()
      .drop_back()
      .str();
}

namespace {
struct ExplainFusion : impl::ExplainFusionPassBase<ExplainFusion> {
  void runOnOperation() override {
    // Of a buffer's versions, the first is the one that most calls take.
    getOperation().walk([&](MemoryAccess write) {
      auto buffer =
          plan::getRoot(write.getBuffer()).getDefiningOp<plan::BufferOp>();
      if (!isWrite(write) || !buffer || buffer->hasAttr(reasonName) ||
          plan::isReturned(buffer))
        return;
      SmallVector<Operation *> readers = getReaders(write);
      Operation *own = getEnclosingKernel(write);
      llvm::erase_if(readers,
                     [&](Operation *op) { return own->isAncestor(op); });
      if (readers.empty())
        return;
      Operation *reader = readers.front();
      std::string text = llvm::formatv(
          "{0}{1}: {2}", describe(buffer.getType()),
          isa<LoadOp>(reader)
              ? ", for " + getLabel(getEnclosingKernel(reader)).str()
              : "",
          explain(write, reader));
      buffer->setAttr(reasonName, StringAttr::get(&getContext(), text));
    });
  }
};
} // namespace
} // namespace mlir::opk
