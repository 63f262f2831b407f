//===- ModuleWriter.cpp - Lowered programs as a module file ---------------===//

#include "opk/Target/Module/ModuleWriter.h"

#include "ProgramWriter.h"

#include "opk/Dialect/Kernel/IR/Schedule.h"
#include "opk/Dialect/Opk/IR/ElementTypes.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/internal/container.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
namespace kernel = mlir::opk::kernel;
namespace plan = mlir::opk::plan;

namespace opk {

static_assert(mlir::opk::maxRank == format::kMaxRank);
static_assert(mlir::opk::maxElements == format::kMaxElements);

/// Appends a table to `list`, and returns it.
template <typename Table>
static Table &append(std::vector<std::unique_ptr<Table>> &list) {
  return *list.emplace_back(std::make_unique<Table>());
}

StringRef getObject(gpu::BinaryOp binary, gpu::CompilationTarget format) {
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
    if (object.getFormat() == format)
      return object.getObject();
  return {};
}

//===----------------------------------------------------------------------===//
// Signatures and shape programs
//===----------------------------------------------------------------------===//

static std::unique_ptr<format::SiteT> writeSite(StringRef op,
                                                Location location) {
  auto site = std::make_unique<format::SiteT>();
  site->op = op;
  site->location = "an unknown location";
  if (auto file = location->findInstanceOf<FileLineColLoc>())
    site->location = (file.getFilename().strref() + ":" +
                      Twine(file.getLine()) + ":" + Twine(file.getColumn()))
                         .str();
  return site;
}

static LogicalResult writeType(Type type, TypeAttr storageType,
                               Location location, format::ValueT &value) {
  std::optional<types::ElementType> element = mlir::opk::findElementType(
      storageType ? storageType.getValue() : getElementTypeOrSelf(type));
  if (!element)
    return emitError(location, "a module cannot hold the type ") << type;
  value.element = static_cast<format::ElementType>(*element);
  value.is_scalar = !isa<ShapedType>(type);
  if (!value.is_scalar)
    for (int64_t extent : cast<ShapedType>(type).getShape())
      value.shape.push_back(ShapedType::isDynamic(extent) ? -1 : extent);
  return success();
}

/// Also puts the dimensions back in the caller's order.
static void writePlacement(DictionaryAttr attributes, format::ValueT &value) {
  if (!attributes)
    return;
  if (auto bytes =
          attributes.getAs<IntegerAttr>(plan::PlanDialect::alignmentName))
    value.alignment = static_cast<uint16_t>(bytes.getInt());
  auto layout =
      attributes.getAs<DenseI64ArrayAttr>(plan::PlanDialect::layoutName);
  if (!layout)
    return;
  llvm::append_range(value.layout, layout.asArrayRef());
  SmallVector<int64_t> inverse = invertPermutationVector(layout.asArrayRef());
  llvm::copy(applyPermutation(ArrayRef(value.shape), inverse),
             value.shape.begin());
  if (!value.extents.empty())
    llvm::copy(applyPermutation(ArrayRef(value.extents), inverse),
               value.extents.begin());
}

/// The oldest format whose readers check all that `module` promises.
static uint32_t getVersion(const format::ModuleT &module) {
  for (const auto &function : module.functions)
    for (const auto *values : {&function->arguments, &function->results})
      for (const auto &value : *values)
        if (value->alignment != 0 || !value->layout.empty())
          return format::kPlacementVersion;
  return format::kFirstVersion;
}

static LogicalResult writeFunction(func::FuncOp function,
                                   format::FunctionT &entry) {
  entry.name = function.getName();
  for (BlockArgument argument : function.getArguments()) {
    format::ValueT &value = append(entry.arguments);
    value.strided =
        mlir::opk::isStridedArgument(function, argument.getArgNumber());
    auto storageType = function.getArgAttrOfType<TypeAttr>(
        argument.getArgNumber(), kernel::storageTypeName);
    if (failed(writeType(argument.getType(), storageType, argument.getLoc(),
                         value)))
      return failure();
    writePlacement(function.getArgAttrDict(argument.getArgNumber()), value);
    value.shape_only =
        !value.is_scalar &&
        llvm::none_of(argument.getUsers(), llvm::IsaPred<plan::PointerOp>);
  }

  // The writer must see the static extents among its constants.
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  auto shapes = llvm::map_to_vector(
      function.front().getTerminator()->getOperands(),
      [&](Value result) { return plan::getExtents(b, result); });
  ProgramWriter program(function);
  auto compute = [&](Value value) {
    return program.compute(value, entry.instructions);
  };

  for (auto require : function.getOps<plan::RequireOp>()) {
    format::CheckT &check = append(entry.checks);
    check.condition = compute(require.getCondition());
    check.site = writeSite(require.getOrigin(), require.getLoc());
    check.message = require.getMessage();
    llvm::transform(require.getValues(), std::back_inserter(check.values),
                    compute);
  }
  for (auto [i, shape] : llvm::enumerate(shapes)) {
    format::ValueT &value = append(entry.results);
    auto storageType =
        function.getResultAttrOfType<TypeAttr>(i, kernel::storageTypeName);
    if (failed(writeType(function.getResultTypes()[i], storageType,
                         function.getLoc(), value)))
      return failure();
    value.strided = mlir::opk::isStridedResult(function, i);
    llvm::transform(shape, std::back_inserter(value.extents), compute);
    writePlacement(function.getResultAttrDict(i), value);
    if (std::optional<unsigned> argument =
            mlir::opk::getAliasedArgument(function, i))
      value.may_alias = static_cast<int32_t>(*argument);
  }
  return program.finish(entry);
}

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

/// How many of `steps` one block can have, without running out of registers.
static size_t countFitting(ArrayRef<Operation *> steps) {
  constexpr size_t mostSteps = 64, mostOperands = 640;
  size_t count = 0, operands = 0;
  for (Operation *step : steps.take_front(mostSteps)) {
    operands += step->getNumOperands();
    count += count == 0 || operands <= mostOperands;
  }
  return count;
}

namespace {
/// Writes the images, kernels and plans of one architecture.
class TargetWriter {
public:
  explicit TargetWriter(format::TargetT &target) : target(target) {}
  LogicalResult write(ModuleOp module, bool strip);

private:
  std::unique_ptr<format::BlockT> writeBlock(Block &block);
  void writeSteps(ArrayRef<Operation *> steps, format::BlockT &table);
  format::LaunchT writeLaunch(gpu::LaunchFuncOp op, format::BlockT &block);
  format::ChoiceT writeChoice(plan::ChooseOp op);
  void writeNested(Operation *op, format::StepT &step);
  uint32_t getKernel(gpu::LaunchFuncOp op);

  format::TargetT &target;
  /// That of the function whose plan is being written.
  std::optional<ProgramWriter> program;
  DenseMap<Attribute, uint32_t> images;
  /// By symbol and by rule, since two rules may come to the same kernel.
  DenseMap<std::pair<Attribute, Attribute>, uint32_t> kernels;
};
} // namespace

uint32_t TargetWriter::getKernel(gpu::LaunchFuncOp op) {
  auto rule = op->getAttrOfType<StringAttr>(kernel::ruleName);
  auto [entry, isNew] =
      kernels.try_emplace({op.getKernel(), rule}, target.kernels.size());
  if (isNew) {
    format::KernelT &table = append(target.kernels);
    table.image = images.lookup(op.getKernelModuleName());
    table.name = op.getKernelName().str();
    table.description =
        op->getAttrOfType<StringAttr>(kernel::labelName).str() + ": " +
        kernel::printFields(
            op->getAttrOfType<kernel::ScheduleAttr>(kernel::scheduleName));
    if (rule)
      table.description += " [" + rule.str() + "]";
  }
  return entry->second;
}

format::LaunchT TargetWriter::writeLaunch(gpu::LaunchFuncOp op,
                                          format::BlockT &block) {
  auto compute = [&](Value value) {
    return program->compute(value, block.instructions);
  };
  format::LaunchT launch;
  launch.kernel = getKernel(op);
  launch.grid_x = compute(op.getGridSizeX());
  launch.grid_y = compute(op.getGridSizeY());
  launch.block_x = compute(op.getBlockSizeX());
  launch.block_y = compute(op.getBlockSizeY());
  launch.cluster_x = op.hasClusterSize() ? compute(op.getClusterSizeX())
                                         : program->getConstant(1);
  launch.dependent = op->hasAttr(kernel::dependentName);
  if (op.getDynamicSharedMemorySize())
    launch.shared_bytes = compute(op.getDynamicSharedMemorySize());
  llvm::transform(op.getKernelOperands(), std::back_inserter(launch.parameters),
                  compute);
  if (auto told = plan::ExplainOp::after(op)) {
    launch.bytes = compute(told.getBytes());
    for (StringRef note : told.getNotes().getAsValueRange<StringAttr>())
      launch.temporaries += note.str() + "\n";
  }
  return launch;
}

format::ChoiceT TargetWriter::writeChoice(plan::ChooseOp op) {
  ProgramWriter::Scope scope(*program);
  format::ChoiceT choice;
  // No body may change a guard's register, so the guards get theirs first. A
  // body may use what the guards up to its own have computed.
  SmallVector<plan::VariantOp> variants(op.getOps<plan::VariantOp>());
  SmallVector<size_t> known;
  for (plan::VariantOp variant : variants) {
    format::VariantT &table = append(choice.variants);
    if (variant.getGuard())
      table.guard = program->compute(variant.getGuard(), table.instructions);
    if (variant.getAddressGuard())
      table.address_guard =
          program->compute(variant.getAddressGuard(), table.instructions);
    known.push_back(program->countKnown());
  }
  for (size_t i = variants.size(); i-- > 0;) {
    program->forgetAllBut(known[i]);
    choice.variants[i]->body = writeBlock(*variants[i].getBody());
  }
  return choice;
}

void TargetWriter::writeNested(Operation *op, format::StepT &step) {
  if (auto choice = dyn_cast<plan::ChooseOp>(op))
    return step.action.Set(writeChoice(choice));
  ProgramWriter::Scope scope(*program);
  if (auto repeat = dyn_cast<plan::RepeatOp>(op)) {
    format::RepeatT table;
    ProgramWriter::Instructions none;
    table.count = program->compute(repeat.getCount(), none);
    table.counter = program->reserve(repeat.getBody()->getArgument(0));
    table.body = writeBlock(repeat.getSteps().front());
    step.action.Set(std::move(table));
  } else if (auto branch = dyn_cast<plan::IfOp>(op)) {
    format::IfT table;
    table.handle = program->reserve(branch.getHandle());
    table.condition = writeBlock(branch.getTest().front());
    table.then = writeBlock(branch.getThen().front());
    table.otherwise = writeBlock(branch.getOtherwise().front());
    step.action.Set(std::move(table));
  } else {
    auto loop = cast<plan::WhileOp>(op);
    format::WhileT table;
    table.handle = program->reserve(loop.getHandle());
    table.condition = writeBlock(loop.getTest().front());
    table.body = writeBlock(loop.getIteration().front());
    step.action.Set(std::move(table));
  }
}

void TargetWriter::writeSteps(ArrayRef<Operation *> steps,
                              format::BlockT &table) {
  // A block's instructions all run before its steps, so its launches must have
  // their registers before its choices take the ones above.
  for (Operation *op : steps) {
    format::StepT &step = append(table.steps);
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      step.action.Set(writeLaunch(launch, table));
    else if (auto repeat = dyn_cast<plan::RepeatOp>(op))
      program->compute(repeat.getCount(), table.instructions);
  }
  for (auto [op, step] : llvm::zip_equal(steps, table.steps))
    if (op->getNumRegions() != 0)
      writeNested(op, *step);
}

std::unique_ptr<format::BlockT> TargetWriter::writeBlock(Block &block) {
  ProgramWriter::Scope scope(*program);
  auto table = std::make_unique<format::BlockT>();
  for (auto workspace : block.getOps<plan::WorkspaceOp>())
    table->workspace_size =
        program->compute(workspace.getSize(), table->instructions);

  auto steps = llvm::filter_to_vector(
      llvm::make_pointer_range(block),
      llvm::IsaPred<gpu::LaunchFuncOp, plan::ChooseOp, plan::RepeatOp,
                    plan::IfOp, plan::WhileOp>);
  if (countFitting(steps) == steps.size()) {
    writeSteps(steps, *table);
    return table;
  }
  // Each part is a choice of one variant, whose registers the next part reuses.
  for (ArrayRef<Operation *> rest = steps; !rest.empty();) {
    ProgramWriter::Scope partScope(*program);
    ArrayRef<Operation *> part = rest.take_front(countFitting(rest));
    rest = rest.drop_front(part.size());
    format::ChoiceT choice;
    format::VariantT &only = append(choice.variants);
    only.body = std::make_unique<format::BlockT>();
    writeSteps(part, *only.body);
    append(table->steps).action.Set(std::move(choice));
  }
  return table;
}

LogicalResult TargetWriter::write(ModuleOp module, bool strip) {
  using gpu::CompilationTarget;
  for (auto binary : module.getOps<gpu::BinaryOp>()) {
    images[binary.getSymNameAttr()] = target.images.size();
    format::ImageT &image = append(target.images);
    llvm::append_range(image.cubin,
                       getObject(binary, CompilationTarget::Binary).bytes());
    image.ptx = getObject(binary, CompilationTarget::Assembly);
    if (!strip)
      llvm::append_range(image.bitcode,
                         getObject(binary, CompilationTarget::Offload).bytes());
  }
  for (auto function : module.getOps<func::FuncOp>()) {
    program.emplace(function);
    format::PlanT &table = append(target.plans);
    table.body = writeBlock(function.front());
    if (failed(program->finish(table)))
      return failure();
  }
  return success();
}

FailureOr<std::string> writeModule(ArrayRef<LoweredProgram> lowerings,
                                   bool strip) {
  // What does not depend on the architecture is the same in each lowering.
  ModuleOp first = lowerings.front().module;
  format::ModuleT module;
  for (auto function : first.getOps<func::FuncOp>())
    if (failed(writeFunction(function, append(module.functions))))
      return failure();
  if (auto errors = first->getAttrOfType<ArrayAttr>(kernel::dataErrorsName)) {
    for (auto error : errors.getAsRange<DictionaryAttr>()) {
      format::DataErrorT &table = append(module.data_errors);
      table.site = writeSite(error.getAs<StringAttr>("op"),
                             error.getAs<LocationAttr>("location"));
      table.message = error.getAs<StringAttr>("message").str();
    }
  }
  for (const LoweredProgram &lowering : lowerings) {
    format::TargetT &target = append(module.targets);
    target.architecture = lowering.architecture;
    if (failed(TargetWriter(target).write(lowering.module, strip)))
      return failure();
  }

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(format::Module::Pack(builder, &module));
  format::Header header = format::makeHeader(
      builder.GetBufferPointer(), builder.GetSize(), getVersion(module));
  std::string bytes(reinterpret_cast<const char *>(&header), sizeof(header));
  bytes.append(reinterpret_cast<const char *>(builder.GetBufferPointer()),
               builder.GetSize());
  return bytes;
}

} // namespace opk
