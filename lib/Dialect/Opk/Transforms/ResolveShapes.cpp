//===- ResolveShapes.cpp - A host value for each dynamic extent -----------===//

#include "opk/Dialect/Opk/IR/Facts.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Opk/IR/Program.h"
#include "opk/Dialect/Opk/Transforms/Arithmetic.h"
#include "opk/Dialect/Opk/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <limits>
#include <map>
#include <set>

namespace mlir::opk {
#define GEN_PASS_DEF_RESOLVESHAPESPASS
#include "opk/Dialect/Opk/Transforms/Passes.h.inc"

static bool isTensor(Value value) {
  return isa<RankedTensorType>(value.getType());
}

namespace {
/// Runs the shape rules of one function. Extents and checks are built in
/// program order, in a section ahead of all tensor ops.
class ShapeResolver : public ShapeBuilder {
public:
  using ShapeBuilder::ShapeBuilder;

  LogicalResult resolve(func::FuncOp function);

  Shape shapeOf(Value tensor) override {
    return llvm::map_to_vector<4>(shapes.lookup(tensor),
                                  [&](Expr x) { return getLeader(x); });
  }

  bool isExtent(Value size) override { return extents.contains(size); }
  bool mayBeOne(Expr extent) override;

private:
  void defer(Expr condition, const Twine &message,
             ArrayRef<Expr> values) override;
  void unify(Expr x, Expr y) override;
  Expr broadcastDynamic(Expr x, Expr y) override;

  Expr getLeader(Expr extent);
  void resolveArgument(BlockArgument argument);
  Expr assume(Expr extent, ExtentFacts facts, const Twine &subject);
  void applyNames(Value tensor, DictionaryAttr attributes, const Twine &name);
  void resolveDim(tensor::DimOp op);
  void resolveScalarOp(Operation *op);
  bool takeFactors(Expr size, Shape &unused, int64_t &room, unsigned depth = 8);
  void admitScalar(OpOperand &operand);
  SmallVector<Shape> inferShapes(Operation *op);
  void resolveOps(ArrayRef<Operation *> ops);
  void attachViews();

  /// The attribute whose promises are being checked, if no op's rule is
  /// running.
  StringRef promise;
  /// For each name of `opk.dims`, its extent and the tensor that had it first.
  DenseMap<Attribute, std::pair<Expr, std::string>> named;
  llvm::MapVector<Value, Shape> shapes;
  /// What `tensor.dim` has given, and products of those that cannot wrap, each
  /// with the tensor that it came from.
  DenseMap<Value, Value> extents;
  /// The `plan.opaque` of each host scalar that has one.
  DenseMap<Value, Value> hidden;
  /// A union-find of the extents that checks make equal. A constant leads, and
  /// else an extent of which something is promised.
  DenseMap<Value, Expr> leaders;
  /// Broadcasting is associative, commutative and idempotent, so a set of
  /// extents identifies its result.
  using Sources = std::set<void *>;
  DenseMap<Value, Sources> sources;
  std::map<Sources, Expr> broadcasts;
};
} // namespace

void ShapeResolver::defer(Expr condition, const Twine &message,
                          ArrayRef<Expr> values) {
  plan::RequireOp::create(b, condition,
                          promise.empty() ? current->getName().getIdentifier()
                                          : b.getStringAttr(promise),
                          b.getStringAttr(message), toValues(values));
}

Expr ShapeResolver::getLeader(Expr extent) {
  while (leaders.contains(extent))
    extent = leaders.lookup(extent);
  return extent;
}

void ShapeResolver::unify(Expr x, Expr y) {
  x = getLeader(x);
  y = getLeader(y);
  if (x.getConstant() && y.getConstant())
    return;
  if (y.getConstant() ||
      (!x.getConstant() && y.get().getDefiningOp<plan::AssumeOp>() &&
       !x.get().getDefiningOp<plan::AssumeOp>()))
    std::swap(x, y);
  if (x.get() != y.get())
    leaders[y] = x;
}

Expr ShapeResolver::broadcastDynamic(Expr x, Expr y) {
  Sources both;
  for (Value extent : {x.get(), y.get()})
    both.merge(sources.contains(extent) ? sources.lookup(extent)
                                        : Sources{extent.getAsOpaquePointer()});
  Expr &result = broadcasts[both];
  if (result.isNull()) {
    result = ShapeBuilder::broadcastDynamic(x, y);
    sources[result] = both;
  }
  return result;
}

void ShapeResolver::resolveArgument(BlockArgument argument) {
  Shape &shape = shapes[argument];
  for (auto [i, extent] :
       llvm::enumerate(cast<ShapedType>(argument.getType()).getShape()))
    shape.push_back(ShapedType::isDynamic(extent)
                        ? Expr(b, tensor::DimOp::create(
                                      b, argument, static_cast<int64_t>(i)))
                        : constant(extent));
}

bool ShapeResolver::mayBeOne(Expr extent) {
  auto assumed = getLeader(extent).get().getDefiningOp<plan::AssumeOp>();
  return assumed ? assumed.getMin() <= 1 && assumed.getMax() >= 1 &&
                       assumed.getMultipleOf() == 1
                 : ShapeBuilder::mayBeOne(extent);
}

/// Checks `facts`, and returns the extent as later passes should know it.
Expr ShapeResolver::assume(Expr extent, ExtentFacts facts,
                           const Twine &subject) {
  if (facts == ExtentFacts())
    return extent;
  llvm::SaveAndRestore origin(promise, StringRef(OpkDialect::assumeName));
  auto check = [&](Expr holds, StringRef key, int64_t number) {
    require(holds, subject + " is {0}, but its " + key + " is " + Twine(number),
            extent);
  };
  if (facts.min != 0)
    check(extent >= facts.min, "min", facts.min);
  if (facts.max != maxElements)
    check(extent <= facts.max, "max", facts.max);
  if (facts.multipleOf != 1)
    require(eq(extent % facts.multipleOf, 0),
            subject + " is {0}, which is not a multiple of " +
                Twine(facts.multipleOf),
            extent);
  if (extent.getConstant() || facts.getLeast() == facts.getGreatest())
    return extent.getConstant() ? extent : constant(facts.getLeast());
  return {b, plan::AssumeOp::create(b, extent, facts.getLeast(),
                                    facts.getGreatest(), facts.multipleOf)};
}

/// In quotes, and with nothing that a check's message would take for a slot.
static std::string quote(StringRef name) {
  std::string text = "\"";
  llvm::raw_string_ostream stream(text);
  for (char c : name)
    if (c == '{')
      stream << "\\7B";
    else
      llvm::printEscapedString({&c, 1}, stream);
  return text + "\"";
}

/// Checks the `opk.dims` among the `attributes` of an argument or a result.
void ShapeResolver::applyNames(Value tensor, DictionaryAttr attributes,
                               const Twine &name) {
  auto dims = attributes.getAs<ArrayAttr>(OpkDialect::dimsName);
  if (!dims)
    return;
  llvm::SaveAndRestore origin(promise, StringRef(OpkDialect::dimsName));
  for (auto [i, dim] : llvm::enumerate(dims.getAsRange<StringAttr>())) {
    if (dim.empty())
      continue;
    std::string place =
        ("dimension " +
         Twine(plan::getCallersDimension(attributes, int64_t(i))) + " of " +
         name)
            .str();
    Expr extent = shapeOf(tensor)[i];
    if (auto first = named.find(dim); first != named.end()) {
      auto &[known, where] = first->second;
      requireEqual(getLeader(known), extent,
                   quote(dim) + " is {0} in " + where + ", but {1} in " +
                       place);
      continue;
    }
    Expr assumed =
        assume(extent, getExtentFacts(cast<FunctionOpInterface>(current), dim),
               quote(dim) + ", " + place + ",");
    if (!assumed.isSameAs(extent))
      leaders[extent] = assumed;
    named.try_emplace(dim, assumed, place);
  }
}

void ShapeResolver::resolveDim(tensor::DimOp op) {
  Shape shape = shapeOf(op.getSource());
  std::optional<int64_t> dimension = Expr(b, op.getIndex()).getConstant();
  if (!dimension || *dimension < 0 || *dimension >= std::ssize(shape)) {
    fail("needs a constant that is a dimension of its tensor");
    return;
  }
  extents[shape[*dimension]] = op.getSource();
  op.replaceAllUsesWith(shape[*dimension].get());
  op.erase();
}

void ShapeResolver::resolveScalarOp(Operation *op) {
  if (isIntegerDivision(op))
    require(ne(Expr(b, op->getOperand(1)), 0), "divides a host scalar by zero",
            {});
  if (!isUpstreamOp(op)) {
    op->remove();
    b.insert(op);
    return;
  }
  op->replaceAllUsesWith(decomposeScalarOp(b, op));
  op->erase();
}

/// Whether `size` is a product of some of the `unused` extents, which it takes
/// out, and of constants that come to no more than `room`.
bool ShapeResolver::takeFactors(Expr size, Shape &unused, int64_t &room,
                                unsigned depth) {
  auto *match = llvm::find_if(
      unused, [&](Expr extent) { return extent.isSameAs(getLeader(size)); });
  if (match != unused.end()) {
    unused.erase(match);
    return true;
  }
  if (std::optional<int64_t> number = size.getConstant())
    return *number > 0 && (room /= *number) > 0;
  auto product = size.get().getDefiningOp<arith::MulIOp>();
  return product && depth > 0 &&
         takeFactors({b, product.getLhs()}, unused, room, depth - 1) &&
         takeFactors({b, product.getRhs()}, unused, room, depth - 1);
}

/// Lets passes see how an op's integer was computed only if it multiplies
/// extents of one tensor, as in a reshape that merges dimensions. Those come to
/// at most 2^48, so the product cannot have wrapped.
void ShapeResolver::admitScalar(OpOperand &operand) {
  Value given = operand.get();
  if (isa<BlockArgument>(given) || Expr(b, given).getConstant())
    return;
  Expr size = Expr(b, given).to(b.getIndexType());
  SmallVector<Value> tensors =
      llvm::filter_to_vector(operand.getOwner()->getOperands(), isTensor);
  if (auto product = size.get().getDefiningOp<arith::MulIOp>())
    for (Value factor : product.getOperands())
      tensors.push_back(extents.lookup(factor));
  for (Value tensor : tensors) {
    Shape unused = shapeOf(tensor);
    int64_t room = std::numeric_limits<int64_t>::max() / maxElements;
    if (takeFactors(size, unused, room))
      extents.try_emplace(size, tensor);
  }
  if (isExtent(size))
    return operand.set(size);
  Value &opaque = hidden[given];
  if (!opaque)
    opaque = plan::OpaqueOp::create(b, size);
  operand.set(opaque);
}

SmallVector<Shape> ShapeResolver::inferShapes(Operation *op) {
  if (auto rule = dyn_cast<ShapeRule>(op))
    return rule.inferShapes(*this);
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return {shapeOf(cast.getSource())};

  if (isa<arith::ConstantOp, tensor::SplatOp>(op)) {
    Shape shape;
    unsigned next = 1;
    for (int64_t extent :
         cast<ShapedType>(op->getResult(0).getType()).getShape()) {
      shape.push_back(ShapedType::isDynamic(extent)
                          ? Expr(b, op->getOperand(next++))
                          : constant(extent));
      require(shape.back() >= 0, "has the negative extent {0}", shape.back());
    }
    requireAddressable(shape);
    return {shape};
  }

  if (!isUpstreamOp(op))
    return fail("has no shape rule");
  std::optional<Shape> shape;
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor))
    shape =
        shape ? requireSame(*shape, shapeOf(operand), "one operand", "another")
              : shapeOf(operand);
  return SmallVector<Shape>(op->getNumResults(), shape.value_or(Shape()));
}

void ShapeResolver::attachViews() {
  Operation *firstTensorOp = &*b.getInsertionPoint();
  for (Value tensor : llvm::make_first_range(shapes)) {
    auto type = cast<ShapedType>(tensor.getType());
    if (type.hasStaticShape() || tensor.use_empty())
      continue;
    if (Operation *producer = tensor.getDefiningOp())
      b.setInsertionPointAfter(producer);
    else if (tensor.getParentBlock() != firstTensorOp->getBlock())
      b.setInsertionPointToStart(tensor.getParentBlock());
    else
      b.setInsertionPoint(firstTensorOp);
    auto view =
        plan::ViewOp::create(b, tensor.getLoc(), type, tensor,
                             plan::getDynamicExtents(type, shapeOf(tensor)));
    tensor.replaceUsesWithIf(view, [&](OpOperand &use) {
      return use.getOwner() != view && !isa<tensor::DimOp>(use.getOwner());
    });
  }
}

static SmallVector<Operation *> getOps(Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

/// The host values and checks of a region move to the function's, since no
/// shape depends on what the device decides.
void ShapeResolver::resolveOps(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    for (Region &region :
         isa<ShapeRule>(op) ? op->getRegions() : MutableArrayRef<Region>()) {
      for (auto [argument, init] :
           llvm::zip(region.getArguments(), op->getOperands())) {
        setOp(op);
        Shape shape =
            requireFits(shapeOf(init), argument.getType(), "a carried value");
        shapes[argument] = shape;
      }
      resolveOps(getOps(region.front()));
    }
    if (failed())
      return;
    setOp(op);
    b.setLoc(op->getLoc());
    if (auto dim = dyn_cast<tensor::DimOp>(op)) {
      resolveDim(dim);
    } else if (llvm::none_of(op->getResults(), isTensor) &&
               llvm::none_of(op->getOperands(), isTensor)) {
      resolveScalarOp(op);
    } else {
      for (OpOperand &operand :
           op->getOpOperands().drop_front(isa<tensor::SplatOp>(op) ? 1 : 0))
        if (operand.get().getType().isIntOrIndex() && !isUpstreamOp(op))
          admitScalar(operand);
      for (auto [result, shape] : llvm::zip(op->getResults(), inferShapes(op)))
        shapes[result] = requireFits(shape, result.getType(), "the result");
    }
  }
}

LogicalResult ShapeResolver::resolve(func::FuncOp function) {
  SmallVector<Operation *> ops = getOps(function.front());
  // The host section grows in front of this, and then it goes.
  b.setInsertionPointToStart(&function.front());
  Operation *end = constant(0).get().getDefiningOp();
  b.setInsertionPoint(end);

  auto applyAllNames = [&](ValueRange tensors, ArrayAttr attributes,
                           StringRef role) {
    setOp(function);
    b.setLoc(function.getLoc());
    for (size_t i = 0; attributes && i < tensors.size() && !failed(); ++i)
      applyNames(tensors[i], cast<DictionaryAttr>(attributes[i]),
                 role + Twine(i));
  };
  for (BlockArgument argument : function.getArguments())
    if (isTensor(argument))
      resolveArgument(argument);
  applyAllNames(function.getArguments(), function.getAllArgAttrs(),
                "argument ");
  resolveOps(ops);
  applyAllNames(function.front().getTerminator()->getOperands(),
                function.getAllResultAttrs(), "result ");
  if (failed())
    return failure();
  attachViews();
  end->erase();
  return success();
}

namespace {
struct ResolveShapes : impl::ResolveShapesPassBase<ResolveShapes> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    ImplicitLocOpBuilder b(function.getLoc(), &getContext());
    if (failed(ShapeResolver(b).resolve(function)))
      return signalPassFailure();
    // Equal kernels are found by comparing their arguments' attributes too.
    for (unsigned i = 0; i < function.getNumArguments(); ++i)
      function.removeArgAttr(i, OpkDialect::dimsName);
    function->removeAttr(OpkDialect::assumeName);
    eraseDeadOps(function.front());
  }
};
} // namespace
} // namespace mlir::opk
