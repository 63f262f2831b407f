//===- GroupReduce.cpp - Merges the states of a few adjacent columns ------===//
//
// A group lies in the vectors of a few adjacent threads of one warp. So it
// takes a few shuffles and no barrier, within the sweep that needs it:
//
//   thread   0        1        2        3
//   column   0 1 2 3  4 5 6 7  8 9 . .  . . . 15
//            '--- group 0 ---' '--- group 1 ---'
//
// The op passes through `opk-tile` as an elementwise one does.
//
//===----------------------------------------------------------------------===//

#include "Collectives.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Support/Builders.h"

#include <numeric>

namespace mlir::opk::kernel {

namespace {
struct GroupReduceModel
    : ModelOf<GroupReduceModel, GroupReduceOp, LoweringOf<GroupReduceOp>> {
  bool supports(Operation *op, const Schedule &s) const {
    return s.isRowOriented() && !s.looped && !s.peels() &&
           s.scope != Scope::Grid &&
           llvm::all_of(
               getKernel(op).getOps<GroupReduceOp>(), [&](GroupReduceOp group) {
                 auto size = int64_t(group.getSize());
                 return size % s.vector == 0 && size <= s.vector * warpSize;
               });
  }
  Expr buildGuard(Operation *op, ImplicitLocOpBuilder &b, const Schedule &s,
                  const Geometry &geometry) const {
    Expr holds = eq(geometry.threads * geometry.rows % warpSize, 0);
    for (GroupReduceOp group : getKernel(op).getOps<GroupReduceOp>())
      holds = holds & eq(geometry.threads * s.vector % group.getSize(), 0);
    return holds;
  }
  SmallVector<RunOp> separate(Operation *op) const;
  bool needsSplit(Operation *) const { return false; }
  StageBuilder split(Operation *, Stages &) const { return nullptr; }
};

/// A kernel with a row for each group of another.
class GroupStage {
public:
  GroupStage(ImplicitLocOpBuilder &b, RunOp run, int64_t size)
      : b(b), run(run), rows(b, run.getExtents()[0]),
        groups(Expr(b, run.getExtents()[1]) / size), size(size),
        stage(openStage(b, run, " (groups)", rows * groups, rows.like(size))) {}

  /// What an offset of the other kernel is here.
  Value convert(OffsetOp offset);
  Value getOwnOffset() {
    return buildOffset(stage.getRow(), Expr(b, stage.getExtents()[0]),
                       rows.like(1));
  }
  Value getRowNumber() {
    return build(stage.getRow(), {rows, groups}, {rows.like(1), rows.like(0)});
  }
  RunOp getKernel() const { return stage; }

private:
  Expr build(Value position, ArrayRef<Expr> extents, ArrayRef<Expr> strides) {
    return {
        b, OffsetOp::create(b, position, toValues(extents), toValues(strides))};
  }

  ImplicitLocOpBuilder &b;
  RunOp run;
  Expr rows, groups;
  int64_t size;
  RunOp stage;
};
} // namespace

Value GroupStage::convert(OffsetOp offset) {
  SmallVector<Expr> extents = toExprs(b, offset.getExtents()),
                    strides = toExprs(b, offset.getStrides());
  if (offset.getPosition() == run.getRow()) {
    extents.push_back(groups);
    strides.push_back(rows.like(0));
    return build(stage.getRow(), extents, strides);
  }
  // The innermost dimensions make up a group, and the others count the groups.
  // Guards read their sizes, so those stand before the kernel.
  SmallVector<Expr> innerExtents, innerStrides;
  OpBuilder::InsertPoint inKernel = b.saveInsertionPoint();
  b.setInsertionPoint(stage);
  for (int64_t left = size; left > 1;) {
    int64_t part = std::gcd(left, extents.back().getConstant().value_or(left));
    innerExtents.insert(innerExtents.begin(), rows.like(part));
    innerStrides.insert(innerStrides.begin(), strides.back());
    extents.back() = extents.back() / part;
    strides.back() = strides.back() * part;
    left /= part;
    if (extents.back().is(1)) {
      extents.pop_back();
      strides.pop_back();
    }
  }
  b.restoreInsertionPoint(inKernel);
  extents.insert(extents.begin(), rows);
  strides.insert(strides.begin(), rows.like(0));
  return build(stage.getRow(), extents, strides) +
         build(stage.getColumn(), innerExtents, innerStrides);
}

/// On its own, each group is a row.
SmallVector<RunOp> GroupReduceModel::separate(Operation *op) const {
  RunOp run = getKernel(op);
  SmallVector<RunOp> stages;
  for (GroupReduceOp group : llvm::to_vector(run.getOps<GroupReduceOp>())) {
    RowResults results(run, {group}, stages);
    ImplicitLocOpBuilder b(group.getLoc(), run);
    auto size = int64_t(group.getSize());
    Expr rows(b, run.getExtents()[0]),
        groups = Expr(b, run.getExtents()[1]) / size;
    auto buffers = llvm::map_to_vector(group.getResultTypes(), [&](Type type) {
      return plan::createBuffer(b, type, rows * groups);
    });

    GroupStage stage(b, run, size);
    stages.push_back(stage.getKernel());
    IRMapping mapping;
    auto build = [&](Value value) {
      return results.build(
          b, value, mapping, [&] { return stage.getRowNumber(); },
          [&](Operation *needed) {
            if (auto offset = dyn_cast<OffsetOp>(needed))
              mapping.map(offset.getResult(), stage.convert(offset));
            else
              b.clone(*needed, mapping);
          });
    };
    auto reduce = ReduceOp::create(
        b, group.getResultTypes(),
        llvm::map_to_vector(group.getValues(), build), group.getIdentities());
    copyRegions(group, reduce, mapping);
    for (auto [result, buffer] : llvm::zip_equal(reduce.getResults(), buffers))
      StoreOp::create(b, result, buffer, stage.getOwnOffset());

    b.setInsertionPoint(group);
    Expr inRow(b, OffsetOp::create(b, run.getColumn(),
                                   toValues({groups, rows.like(size)}),
                                   toValues({rows.like(1), rows.like(0)})));
    Value offset = buildOffset(run.getRow(), rows, groups) + inRow;
    for (auto [result, buffer] : llvm::zip_equal(group.getResults(), buffers))
      result.replaceAllUsesWith(LoadOp::create(b, buffer, offset));
    group.erase();
  }
  eraseDeadOps(*run.getBody());
  return stages;
}

void attachGroupReduce(MLIRContext &context) {
  GroupReduceOp::attachInterface<GroupReduceModel>(context);
}

} // namespace mlir::opk::kernel
