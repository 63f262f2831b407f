//===- ApplyTuning.cpp - Gives kernels the schedules of a tuning file -----===//

#include "opk/Scheduling/Tunable.h"
#include "opk/Support/Search.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace mlir::opk::kernel {

std::string getDigest(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << function.getFunctionType();
  for (RunOp run : collect<RunOp>(function)) {
    for (Value extent : run.getExtents())
      stream << ' ' << getConstantIntValue(extent).value_or(-1);
    for (Operation &op : run.getOps())
      stream << ' ' << op.getName();
  }
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true);
}

namespace {
class ApplyTuning
    : public PassWrapper<ApplyTuning, OperationPass<func::FuncOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ApplyTuning)

  explicit ApplyTuning(const ::opk::TuningFile &file) : file(file) {}

  void runOnOperation() override {
    auto found = file.functions.find(getOperation().getName().str());
    if (found != file.functions.end() && failed(apply(found->second)))
      signalPassFailure();
  }

private:
  LogicalResult apply(const ::opk::TunedFunction &tuned);

  const ::opk::TuningFile &file;
};
} // namespace

LogicalResult ApplyTuning::apply(const ::opk::TunedFunction &tuned) {
  func::FuncOp function = getOperation();
  auto refuse = [&] { return emitError(function.getLoc()) << file.path; };
  if (tuned.digest != getDigest(function))
    return refuse() << " is stale: @" << function.getName()
                    << " has changed since it was tuned; run opk-tune again";
  SmallVector<RunOp> runs = collect<RunOp>(function);
  Builder b(function);
  for (const ::opk::TunedKernel &kernel : tuned.kernels) {
    Attribute schedule = parseAttribute(
        "#kernel.schedule<" + kernel.schedule + ">", b.getContext());
    if (!schedule || kernel.number < 0 || kernel.number >= std::ssize(runs))
      return refuse() << " is damaged: its kernel " << kernel.number
                      << " is none of the program's, or has no valid schedule";
    RunOp run = runs[kernel.number];
    SmallVector<Attribute> all;
    if (auto earlier = run->getAttrOfType<ArrayAttr>(tunedName))
      llvm::append_range(all, earlier);
    all.push_back(b.getArrayAttr({b.getIndexAttr(kernel.rows),
                                  b.getIndexAttr(kernel.columns), schedule}));
    run->setDiscardableAttr(tunedName, b.getArrayAttr(all));
  }
  return success();
}

std::unique_ptr<Pass> createApplyTuningPass(const ::opk::TuningFile &file) {
  return std::make_unique<ApplyTuning>(file);
}

} // namespace mlir::opk::kernel
