//===- MergeLaunches.cpp - The kernels of a batch in one grid -------------===//
//
// Each launch gets a range of the merged grid's blocks. Launches of one kernel
// lie together and share a copy of its code, whose arguments a block finds by
// binary search:
//
//   blocks    0 ... 7 | 8 ... 9 | 10 ... 41 | 42
//   launch    a(x0)   | a(x1)   | a(x2)     | b(y)
//
// A launch that its guards would not choose gets no blocks.
//
//===----------------------------------------------------------------------===//

#include "opk/Conversion/GPUToNVVM/Passes.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace mlir::opk {
#define GEN_PASS_DEF_MERGELAUNCHESPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using namespace kernel;

/// CUDA's 4 KB, at 8 bytes each.
constexpr size_t maxParameters = 512;
/// Past these, a merged kernel would take long to compile, or leave room for
/// few blocks on an SM.
constexpr size_t maxMergedKernels = 12;
constexpr int64_t maxMergedSharedBytes = 12 << 10;

namespace {
struct Member {
  gpu::LaunchFuncOp launch;
  gpu::GPUFuncOp kernel;
  /// Whether the guards around it choose it.
  Expr isChosen;
};

/// Launches that can be one.
struct Group {
  bool accepts(const Member &member) const;
  void add(const Member &member);

  llvm::MapVector<Operation *, SmallVector<Member>> byKernel;
  size_t launches = 0, parameters = 0;
  int64_t sharedBytes = 0;
};

/// Builds the kernel and the launch of a group.
class Merger {
public:
  Merger(ImplicitLocOpBuilder &host, const Group &group)
      : host(host), b(host.getLoc(), host.getContext()), group(group) {}
  gpu::LaunchFuncOp merge(SymbolTable &symbols);

private:
  /// A launch's arguments, and then its first block and its grid's width.
  using Arguments = SmallVector<Value>;

  Value pass(Value value);
  Arguments search(ArrayRef<Arguments> launches);
  void inlineKernel(gpu::GPUFuncOp source, ArrayRef<Arguments> launches);

  ImplicitLocOpBuilder &host;
  ImplicitLocOpBuilder b;
  const Group &group;
  gpu::GPUFuncOp merged;
  /// The parameter for each host value.
  llvm::MapVector<Value, Value> parameters;
  Expr block;
};

class Batch {
public:
  Batch(ArrayRef<plan::ChooseOp> steps, SymbolTable &symbols)
      : steps(steps), symbols(symbols),
        b(steps.front()->getLoc(), steps.front()),
        guard(Expr::boolean(b, true)) {}
  void merge();

private:
  size_t gather(Block &block, Expr isChosen, size_t stage);

  ArrayRef<plan::ChooseOp> steps;
  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  /// Whether each step takes a variant that has been gathered.
  Expr guard;
  /// A step's launches go to one stage each, in their order.
  std::map<size_t, SmallVector<Group, 0>> stages;
};
} // namespace

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

static SetVector<LLVM::GlobalOp> getGlobals(gpu::GPUFuncOp kernel) {
  SetVector<LLVM::GlobalOp> globals;
  kernel.walk([&](LLVM::AddressOfOp op) {
    globals.insert(SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
        op, op.getGlobalNameAttr()));
  });
  return globals;
}

/// A constant counts as more than fits, since a copy of it could be large.
static int64_t countSharedBytes(gpu::GPUFuncOp kernel) {
  int64_t bytes = 0;
  for (LLVM::GlobalOp global : getGlobals(kernel))
    bytes +=
        global.getConstant()
            ? maxStaticSharedBytes
            : int64_t(
                  cast<LLVM::LLVMArrayType>(global.getType()).getNumElements());
  return bytes;
}

static size_t countParameters(gpu::LaunchFuncOp launch) {
  return launch.getNumKernelOperands() + 2;
}

bool Group::accepts(const Member &member) const {
  gpu::LaunchFuncOp first = byKernel.front().second.front().launch,
                    other = member.launch;
  auto isPlain = [](gpu::LaunchFuncOp launch) {
    return !launch.hasClusterSize() && !launch.getDynamicSharedMemorySize();
  };
  bool isNew = !byKernel.contains(member.kernel);
  return isPlain(first) && isPlain(other) &&
         isEqualConstantIntOrValue(first.getBlockSizeX(),
                                   other.getBlockSizeX()) &&
         isEqualConstantIntOrValue(first.getBlockSizeY(),
                                   other.getBlockSizeY()) &&
         parameters + countParameters(other) < maxParameters &&
         byKernel.size() + isNew <= maxMergedKernels &&
         sharedBytes + (isNew ? countSharedBytes(member.kernel) : 0) <=
             maxMergedSharedBytes;
}

void Group::add(const Member &member) {
  if (!byKernel.contains(member.kernel))
    sharedBytes += countSharedBytes(member.kernel);
  byKernel[member.kernel].push_back(member);
  parameters += countParameters(member.launch);
  ++launches;
}

//===----------------------------------------------------------------------===//
// The merged kernel
//===----------------------------------------------------------------------===//

/// What the host value is in the kernel.
Value Merger::pass(Value value) {
  if (Operation *op = value.getDefiningOp();
      isa_and_present<arith::ConstantOp>(op))
    return b.clone(*op)->getResult(0);
  auto [entry, isNew] = parameters.try_emplace(value);
  if (isNew)
    entry->second = merged.front().addArgument(value.getType(), b.getLoc());
  return entry->second;
}

Merger::Arguments Merger::search(ArrayRef<Arguments> launches) {
  if (launches.size() == 1)
    return llvm::map_to_vector<6>(launches.front(),
                                  [&](Value v) { return pass(v); });
  size_t half = launches.size() / 2;
  return buildIf(
      block < Expr(b, pass(launches[half].end()[-2])),
      [&] { return search(launches.take_front(half)); },
      [&] { return search(launches.drop_front(half)); });
}

void Merger::inlineKernel(gpu::GPUFuncOp source, ArrayRef<Arguments> launches) {
  Arguments arguments = search(launches);
  // What all the launches share stays a parameter, and so takes no register.
  for (auto [i, argument] : llvm::enumerate(arguments))
    if (llvm::all_of(launches, [&](const Arguments &other) {
          return isEqualConstantIntOrValue(other[i], launches.front()[i]);
        }))
      argument = pass(launches.front()[i]);
  Expr width(b, arguments.pop_back_val()),
      number = block - Expr(b, arguments.pop_back_val());
  bool isFlat = llvm::all_of(group.byKernel.lookup(source), [](Member member) {
    return isOneInteger(member.launch.getGridSizeY());
  });
  Expr y = isFlat ? number.like(0) : number.make<arith::DivUIOp>(number, width),
       x = number - y * width;
  std::array<Value, 2> ids{x.toUnsigned(b.getIndexType()),
                           y.toUnsigned(b.getIndexType())};

  IRMapping mapping;
  mapping.map(source.getArguments(), arguments);
  for (Operation &op : source.front().without_terminator())
    b.clone(op, mapping);
  source.walk([&](gpu::BlockIdOp id) {
    if (id.getDimension() != gpu::Dimension::z)
      mapping.lookup(id.getResult())
          .replaceAllUsesWith(ids[unsigned(id.getDimension())]);
  });
}

gpu::LaunchFuncOp Merger::merge(SymbolTable &symbols) {
  Member first = group.byKernel.front().second.front();
  b.setInsertionPointToEnd(cast<ModuleOp>(symbols.getOp()).getBody());
  auto module = gpu::GPUModuleOp::create(b, "opk_batch");
  symbols.insert(module);
  b.setInsertionPointToEnd(module.getBody());
  merged =
      gpu::GPUFuncOp::create(b, module.getName(), b.getFunctionType({}, {}));
  for (NamedAttribute attribute : first.kernel->getDiscardableAttrs())
    if (attribute.getName().getValue().contains('.'))
      merged->setAttr(attribute.getName(), attribute.getValue());
  merged.setKnownBlockSizeAttr(first.kernel.getKnownBlockSizeAttr());

  b.setInsertionPointToEnd(&merged.front());
  block =
      Expr(b, gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(b.getI32Type());
  Expr total = Expr::index(host, 0);
  auto narrow = [&](Expr count) { return count.to(b.getI32Type()).get(); };
  SetVector<StringRef> labels;
  bool isDependent = true;
  Value start = narrow(total);
  for (auto &[kernel, members] : group.byKernel) {
    auto source = cast<gpu::GPUFuncOp>(kernel);
    SmallVector<Arguments> launches;
    Value from = start;
    for (Member member : members) {
      Expr width(host, member.launch.getGridSizeX());
      launches.emplace_back(member.launch.getKernelOperands())
          .append({start, narrow(width)});
      total =
          total + select(member.isChosen,
                         width * Expr(host, member.launch.getGridSizeY()), 0);
      start = narrow(total);
      labels.insert(member.launch->getAttrOfType<StringAttr>(labelName));
      isDependent &= member.launch->hasAttr(dependentName);
    }
    buildWhen((block >= Expr(b, pass(from))) & (block < Expr(b, pass(start))),
              [&] { inlineKernel(source, launches); });
    for (Operation *global : getGlobals(source))
      module.getBody()->push_front(global->clone());
    // A bound on registers must suit every kernel.
    StringRef occupancy = NVVM::NVVMDialect::getMinctasmAttrName();
    if (merged->getAttr(occupancy) != source->getAttr(occupancy))
      merged->removeAttr(occupancy);
  }
  gpu::ReturnOp::create(b);
  merged.setFunctionType(
      b.getFunctionType(merged.front().getArgumentTypes(), {}));

  Value one = Expr::index(host, 1);
  auto launch =
      gpu::LaunchFuncOp::create(host, merged, gpu::KernelDim3{total, one, one},
                                first.launch.getBlockSizeOperandValues(),
                                Value(), llvm::to_vector(parameters.keys()));
  launch->setAttr(scheduleName, first.launch->getAttr(scheduleName));
  launch->setAttr(labelName, b.getStringAttr(llvm::join(labels, " | ")));
  launch->setAttr(ruleName, b.getStringAttr("batch"));
  if (isDependent)
    launch->setAttr(dependentName, b.getUnitAttr());
  return launch;
}

//===----------------------------------------------------------------------===//
// Batches
//===----------------------------------------------------------------------===//

/// The variants that most calls take: the first for any sizes, and those for
/// other sizes that also have aligned vectors.
static SmallVector<plan::VariantOp> getUsualVariants(plan::ChooseOp choice) {
  SmallVector<plan::VariantOp> usual;
  for (plan::VariantOp variant : choice.getOps<plan::VariantOp>()) {
    if (!usual.empty() &&
        (!usual.back().getGuard() || !variant.getAddressGuard() ||
         !llvm::hasSingleElement(variant.getOps<gpu::LaunchFuncOp>())))
      break;
    usual.push_back(variant);
  }
  return usual;
}

/// Returns the stage after the last that it has added to.
size_t Batch::gather(Block &block, Expr isChosen, size_t stage) {
  for (Operation &step : llvm::make_early_inc_range(block)) {
    if (step.getNumResults() != 0) {
      step.moveBefore(steps.front());
    } else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(step)) {
      Member member{
          launch,
          symbols.lookup<gpu::GPUModuleOp>(launch.getKernelModuleName())
              .lookupSymbol<gpu::GPUFuncOp>(launch.getKernelName()),
          isChosen};
      auto &groups = stages[stage++];
      auto *group =
          llvm::find_if(groups, [&](Group &g) { return g.accepts(member); });
      (group == groups.end() ? groups.emplace_back() : *group).add(member);
    } else if (auto choice = dyn_cast<plan::ChooseOp>(step)) {
      size_t first = stage;
      Expr isLeft = isChosen;
      for (plan::VariantOp variant : getUsualVariants(choice)) {
        Expr holds = Expr::boolean(b, true);
        for (Value condition : variant->getOperands())
          holds = holds & Expr(b, condition);
        stage =
            std::max(stage, gather(*variant.getBody(), isLeft & holds, first));
        isLeft = isLeft & !holds;
      }
      guard = guard & !isLeft;
    }
  }
  return stage;
}

/// Gives the merged `launch` a `plan.explain` that sums up those of its
/// members.
static void explain(ImplicitLocOpBuilder &host, const Group &group,
                    Operation *launch) {
  Expr bytes;
  SetVector<Attribute> notes;
  for (const auto &members : llvm::make_second_range(group.byKernel))
    for (const Member &member : members)
      if (auto own = plan::ExplainOp::after(member.launch)) {
        Expr part = select(member.isChosen, Expr(host, own.getBytes()), 0);
        bytes = bytes.isNull() ? part : bytes + part;
        notes.insert_range(own.getNotes());
      }
  if (bytes.isNull())
    return;
  OpBuilder b(launch->getBlock(), std::next(launch->getIterator()));
  plan::ExplainOp::create(b, launch->getLoc(), bytes.get(),
                          b.getArrayAttr(notes.getArrayRef()));
}

void Batch::merge() {
  size_t apart = 0, together = 0;
  for (plan::ChooseOp step : steps)
    apart += gather(*cast<plan::VariantOp>(step.getBody()->front()).getBody(),
                    Expr::boolean(b, true), 0);
  for (auto &[stage, groups] : stages)
    together += groups.size();
  if (together >= apart)
    return;

  SmallVector<gpu::LaunchFuncOp> launches;
  for (auto &[stage, groups] : stages) {
    for (Group &group : groups) {
      if (group.launches > 1) {
        launches.push_back(Merger(b, group).merge(symbols));
        guard =
            guard & (Expr(b, launches.back().getGridSizeX()) <= maxNarrowIndex);
        continue;
      }
      Member only = group.byKernel.front().second.front();
      Expr width =
          select(only.isChosen, Expr(b, only.launch.getGridSizeX()), 0);
      launches.push_back(cast<gpu::LaunchFuncOp>(b.clone(*only.launch)));
      launches.back().getGridSizeXMutable().set(width);
    }
  }
  auto choice = plan::ChooseOp::create(b);
  Block *merged = plan::addVariant(choice, {}, guard).getBody(), unused;
  b.setInsertionPoint(choice);
  gpu::LaunchFuncOp *next = launches.begin();
  for (auto &[stage, groups] : stages) {
    for (Group &group : groups) {
      (*next)->moveBefore(merged, merged->end());
      explain(b, group, *next++);
    }
  }
  Block *rest = guard.isTrue() ? &unused : plan::addVariant(choice).getBody();
  for (plan::ChooseOp step : steps)
    step->moveBefore(rest, rest->end());
}

namespace {
struct MergeLaunches : impl::MergeLaunchesPassBase<MergeLaunches> {
  void runOnOperation() override {
    ModuleOp program = getOperation();
    SymbolTable symbols(program);
    DenseSet<Attribute> launched;
    for (auto function : llvm::to_vector(program.getOps<func::FuncOp>())) {
      std::map<int64_t, SmallVector<plan::ChooseOp>> batches;
      function.walk([&](plan::ChooseOp step) {
        if (auto number = step->getAttrOfType<IntegerAttr>(batchName))
          batches[number.getInt()].push_back(step);
      });
      for (auto &[number, steps] : batches)
        Batch(steps, symbols).merge();
      if (!batches.empty()) {
        plan::gatherHostOps(function);
        eraseDeadOps(function.front());
      }
      function.walk([&](gpu::LaunchFuncOp launch) {
        launched.insert(launch.getKernelModuleName());
      });
    }
    for (auto module :
         llvm::make_early_inc_range(program.getOps<gpu::GPUModuleOp>()))
      if (!launched.contains(module.getNameAttr()))
        module.erase();
  }
};
} // namespace
} // namespace mlir::opk
