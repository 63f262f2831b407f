//===- ProgramWriter.h - Host values as register programs -----------------===//

#ifndef OPK_LIB_TARGET_MODULE_PROGRAMWRITER_H
#define OPK_LIB_TARGET_MODULE_PROGRAMWRITER_H

#include "opk/internal/module_generated.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace opk {

/// Translates the host values of one function into instructions, as they are
/// asked for. A value is computed once in a scope, and only on paths that need
/// it.
class ProgramWriter {
public:
  using Register = uint16_t;
  using Instructions = std::vector<format::Instruction>;

  explicit ProgramWriter(mlir::func::FuncOp function);

  /// Appends to `code` whatever `value` needs. A failure is diagnosed and
  /// remembered.
  Register compute(mlir::Value value, Instructions &code);

  /// Gives `value` a register, which the runtime sets.
  Register reserve(mlir::Value value);

  /// The register that holds `bits`. A constant other than 0 and 1 may have to
  /// be built by instructions, so ask for one only during `compute`.
  Register getConstant(int64_t bits);

  size_t countKnown() const { return known.size(); }
  /// Forgets the values after the first `count`, but does not free their
  /// registers.
  void forgetAllBut(size_t count);

  /// While one of these lives, new values are local to it.
  class Scope {
  public:
    explicit Scope(ProgramWriter &writer)
        : writer(writer), next(writer.next), known(writer.known.size()) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    ProgramWriter &writer;
    uint32_t next;
    size_t known;
  };

  /// Stores the constants and the register count in a `FunctionT` or a `PlanT`.
  template <typename Program>
  mlir::LogicalResult finish(Program &program) {
    program.constants = constants;
    program.register_count = highWater;
    return checkLimits();
  }

private:
  mlir::SmallVector<mlir::Value> getInputs(mlir::Value value);
  Register translate(mlir::Value value, mlir::ArrayRef<Register> inputs);
  Register translateOp(mlir::Operation *op, mlir::ArrayRef<Register> inputs);
  Register translateNarrow(mlir::Operation *op,
                           mlir::ArrayRef<Register> inputs);
  Register translateAddress(mlir::Value buffer,
                            mlir::ArrayRef<Register> inputs);
  Register translateComparison(mlir::Operation *op, Register x, Register y);
  Register emit(format::Opcode opcode, Register a = 0, Register b = 0,
                Register c = 0);
  mlir::LogicalResult checkLimits();

  mlir::func::FuncOp function;
  /// In ascending order.
  std::vector<int64_t> constants;
  /// The register of each value, and of each instruction, so that values which
  /// come to the same instruction share one.
  using Key = std::pair<mlir::Value, uint64_t>;
  llvm::MapVector<Key, Register> known;
  /// The offset in the workspace of each buffer that lies there.
  mlir::DenseMap<mlir::Value, mlir::Value> places;
  Instructions *code = nullptr;
  uint32_t next = 0, highWater = 0;
  bool hasFailed = false;
};

} // namespace opk

#endif // OPK_LIB_TARGET_MODULE_PROGRAMWRITER_H
