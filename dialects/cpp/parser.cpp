// The ops of upstream dialects: their names, and MLIR's parser for single ones, which the C API would verify alone.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Parser/Parser.h"

// `text` must be followed by a zero byte.
extern "C" bool hlocParseUnverified(MlirContext context, MlirStringRef text, MlirBlock into) {
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return mlir::succeeded(mlir::parseSourceString(unwrap(text), unwrap(into), config));
}

extern "C" void hlocListOps(MlirContext context, MlirStringCallback callback, void *data) {
  for (mlir::RegisteredOperationName name : unwrap(context)->getRegisteredOperations())
    callback(wrap(name.getStringRef()), data);
}
