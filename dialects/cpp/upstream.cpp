// The parts of upstream MLIR that hloc uses and the C API does not reach one by one.

#include "mlir/CAPI/IR.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectRegistry.h"

// Declared here because their headers pull in whole dialects and triple the build time.
namespace mlir {
void registerBuiltinDialectTranslation(DialectRegistry &);
void registerLLVMDialectTranslation(DialectRegistry &);
namespace func {
void registerInlinerExtension(DialectRegistry &);
}
} // namespace mlir

using namespace mlir;

static const llvm::fltSemantics &semanticsOf(MlirType type) { return cast<FloatType>(unwrap(type)).getFloatSemantics(); }

extern "C" {

void hlocRegisterExtensions(MlirDialectRegistry wrapped) {
  DialectRegistry &registry = *unwrap(wrapped);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  func::registerInlinerExtension(registry);
}

uint64_t hlocFloatToBits(MlirType type, double value) {
  llvm::APFloat number(value);
  bool inexact;
  number.convert(semanticsOf(type), llvm::APFloat::rmNearestTiesToEven, &inexact);
  return number.bitcastToAPInt().getZExtValue();
}

double hlocBitsToFloat(MlirType type, uint64_t bits) {
  const llvm::fltSemantics &semantics = semanticsOf(type);
  llvm::APFloat number(semantics, llvm::APInt(llvm::APFloat::getSizeInBits(semantics), bits, false, true));
  bool inexact;
  number.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &inexact);
  return number.convertToDouble();
}
}
