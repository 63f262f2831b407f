//===- Inputs.h - Turns each --input into an argument ---------------------===//

#ifndef OPK_TOOLS_OPK_RUN_INPUTS_H
#define OPK_TOOLS_OPK_RUN_INPUTS_H

#include "opk/Host/Module.h"

namespace opk::run {

/// Reads or makes a value for each parameter, and holds it to the parameter's
/// type. A random tensor's seed is its position.
llvm::Expected<std::vector<host::Tensor>>
readInputs(llvm::ArrayRef<std::string> inputs,
           llvm::ArrayRef<host::Parameter> parameters);

/// The same for a call that reads no tensor, so that none is made.
llvm::Expected<std::vector<host::Operand>>
readShapes(llvm::ArrayRef<std::string> inputs,
           llvm::ArrayRef<host::Parameter> parameters);

} // namespace opk::run

#endif // OPK_TOOLS_OPK_RUN_INPUTS_H
