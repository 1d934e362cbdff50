// Registers the ops of the Rust op table with MLIR. Each op is a name on one of a few classes that differ in traits.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;

// With a printer, prints what follows the op's name. With none, says whether the op has a pretty form.
using PrintHook = bool (*)(MlirOperation, OpAsmPrinter *);
static PrintHook printHook;

namespace {

template <typename Self, template <typename> class... Traits>
struct TableOp : Op<Self, OpTrait::VariadicOperands, OpTrait::VariadicResults, OpTrait::VariadicRegions, Traits...> {
  using Base = Op<Self, OpTrait::VariadicOperands, OpTrait::VariadicResults, OpTrait::VariadicRegions, Traits...>;
  using Base::Base;
  static StringRef getOperationName() { return "hloc.unnamed"; }
  static bool classof(Operation *) { return true; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &) {}
};

struct PureOp : TableOp<PureOp, MemoryEffectOpInterface::Trait> {
  using TableOp::TableOp;
};
struct NestingOp : TableOp<NestingOp, OpTrait::HasRecursiveMemoryEffects> {
  using TableOp::TableOp;
};
struct IsolatedOp : TableOp<IsolatedOp, OpTrait::HasRecursiveMemoryEffects, OpTrait::IsIsolatedFromAbove> {
  using TableOp::TableOp;
};
struct EffectOp : TableOp<EffectOp> {
  using TableOp::TableOp;
};
struct TerminatorOp : TableOp<TerminatorOp, OpTrait::IsTerminator, MemoryEffectOpInterface::Trait> {
  using TableOp::TableOp;
};

// MLIR wants a TypeID of its own for every op and dialect; an interned name has a stable, unique address.
TypeID idOf(MLIRContext *context, StringRef name) {
  return TypeID::getFromOpaquePointer(StringAttr::get(context, name).getAsOpaquePointer());
}

template <typename Class> struct Named final : RegisteredOperationName::Model<Class> {
  Named(Dialect *dialect, StringRef opName) : RegisteredOperationName::Model<Class>(dialect) {
    this->name = StringAttr::get(dialect->getContext(), opName);
    this->typeID = idOf(dialect->getContext(), opName);
  }
};

struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Operation *, bool) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
};

struct TableDialect final : Dialect {
  TableDialect(StringRef name, MLIRContext *context) : Dialect(name, context, idOf(context, name)) {
    allowUnknownTypes();
    allowUnknownOperations();
    addInterfaces<Inliner>();
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    MLIRContext *context = getContext();
    return OpaqueAttr::get(StringAttr::get(context, getNamespace()), parser.getFullSymbolSpec(), NoneType::get(context));
  }

  llvm::unique_function<void(Operation *, OpAsmPrinter &)> getOperationPrinter(Operation *op) const override {
    if (!printHook || !printHook(wrap(op), nullptr))
      return nullptr;
    return [](Operation *op, OpAsmPrinter &printer) { printHook(wrap(op), &printer); };
  }
};

template <typename Class> void add(Dialect *dialect, StringRef name) {
  RegisteredOperationName::insert(std::make_unique<Named<Class>>(dialect, name), {});
}

} // namespace

extern "C" {

// `name` must outlive the context. `traits` is the Rust enum `Traits`.
void hlocRegisterOp(MlirContext wrapped, MlirStringRef name, int traits) {
  MLIRContext *context = unwrap(wrapped);
  StringRef op = unwrap(name), prefix = op.split('.').first;
  Dialect *dialect = context->getOrLoadDialect(prefix, idOf(context, prefix),
                                               [&] { return std::make_unique<TableDialect>(prefix, context); });
  switch (traits) {
  case 0: return add<PureOp>(dialect, op);
  case 1: return add<NestingOp>(dialect, op);
  case 2: return add<IsolatedOp>(dialect, op);
  case 3: return add<EffectOp>(dialect, op);
  default: return add<TerminatorOp>(dialect, op);
  }
}

void hlocSetPrintHook(PrintHook hook) { printHook = hook; }
void hlocPrintText(OpAsmPrinter *printer, MlirStringRef text) { *printer << unwrap(text); }
void hlocPrintValue(OpAsmPrinter *printer, MlirValue value) { printer->printOperand(unwrap(value)); }
void hlocPrintType(OpAsmPrinter *printer, MlirType type) { printer->printType(unwrap(type)); }
void hlocPrintAttribute(OpAsmPrinter *printer, MlirAttribute attribute) { printer->printAttribute(unwrap(attribute)); }
void hlocPrintNewline(OpAsmPrinter *printer) { printer->printNewline(); }
void hlocPrintRegion(OpAsmPrinter *printer, MlirRegion region, bool arguments) {
  printer->printRegion(*unwrap(region), arguments);
}
}
