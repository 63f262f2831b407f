//===- ResidentCall.cpp - A call that owns its device memory --------------===//

#include "opk/Host/ResidentCall.h"
#include "opk/Host/Error.h"
#include "opk/Host/View.h"

#include "llvm/ADT/STLExtras.h"

namespace opk::host {

llvm::Expected<ResidentCall>
ResidentCall::create(const Function &function, llvm::ArrayRef<Tensor> arguments,
                     int64_t maxTurns) {
  llvm::Expected<Call> call = function.planCall(arguments);
  if (!call)
    return call.takeError();
  for (auto [i, result] : llvm::enumerate(call->results))
    if (llvm::Error error = result.spec.checkFits())
      return withContext("result " + llvm::Twine(i), std::move(error));
  call->maxTurns = maxTurns;
  ResidentCall resident(function, std::move(*call));
  if (llvm::Error error = resident.allocateAll(arguments))
    return error;
  return resident;
}

llvm::Error ResidentCall::allocate(void *&pointer, size_t size) {
  llvm::Expected<DeviceBuffer> buffer = function->getDevice().allocate(size);
  if (!buffer)
    return buffer.takeError();
  pointer = buffer->get();
  buffers.push_back(std::move(*buffer));
  return llvm::Error::success();
}

llvm::Error ResidentCall::allocateAll(llvm::ArrayRef<Tensor> arguments) {
  Device &device = function->getDevice();
  for (auto [operand, tensor] : llvm::zip_equal(call.arguments, arguments)) {
    if (operand.scalarBits)
      continue;
    if (llvm::Error error = allocate(operand.data, operand.spec.getByteSize()))
      return error;
    std::vector<uint8_t> laidOut(
        operand.strides.empty() ? 0 : tensor.getBytes().size());
    if (!laidOut.empty())
      View(operand.spec, operand.strides).scatter(tensor.getBytes(), laidOut);
    if (llvm::Error error = device.write(
            operand.data,
            laidOut.empty() ? tensor.getBytes() : llvm::ArrayRef(laidOut)))
      return error;
  }
  for (Operand &result : call.results)
    if (llvm::Error error = allocate(result.data, result.spec.getByteSize()))
      return error;
  if (llvm::Error error = allocate(call.workspace, call.workspaceSize))
    return error;
  if (llvm::Error error = allocate(call.errorBuffer, OPK_ERROR_BUFFER_SIZE))
    return error;
  return device.fill(call.errorBuffer, 0, OPK_ERROR_BUFFER_SIZE);
}

llvm::Expected<Outcome> ResidentCall::run() const {
  if (llvm::Error error = function->launch(call))
    return error;
  if (llvm::Error error = function->getDevice().synchronize())
    return error;
  return function->readOutcome(call);
}

} // namespace opk::host
