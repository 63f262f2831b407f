//===- Keys.h - Elements as unsigned numbers in the same order ------------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_KEYS_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_KEYS_H

#include "opk/Dialect/Opk/IR/ElementTypes.h"
#include "opk/Support/Expr.h"

namespace mlir::opk {

/// The keys of a tensor's elements. Every NaN is the largest element, and the
/// zeros are equal. A key is an i32, or an i64 for an element of that width.
class Keys {
public:
  explicit Keys(Value tensor, bool descend = false);

  /// No key has more bits than these.
  unsigned getWidth() const { return types::getBitWidth(type); }
  /// The key of an element as it is stored.
  Expr encode(Expr element) const;
  /// Whether several elements have `key`, so that `decode` cannot tell which.
  Expr isAmbiguous(Expr key) const;
  Expr decode(Expr key) const;

private:
  Expr narrow(Expr key) const {
    return key.to(key.getBuilder().getIntegerType(getWidth()));
  }

  Type stored;
  types::ElementType type;
  bool descend;
};

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_KEYS_H
