// What LLVM's C API lacks: CPU tables, lazy loading of part of a module, and archives.

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/TargetParser/AArch64TargetParser.h"

using namespace llvm;

using Sink = void (*)(void *state, const char *text, size_t length);

static void send(Sink sink, void *state, StringRef text) { sink(state, text.data(), text.size()); }

static std::unique_ptr<MCSubtargetInfo> subtarget(const char *name, const char *cpu, const char *features) {
  std::string error;
  Triple triple(name);
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  return std::unique_ptr<MCSubtargetInfo>(target ? target->createMCSubtargetInfo(triple, cpu, features) : nullptr);
}

extern "C" void hloc_cpu_names(const char *triple, const char *cpu, Sink sink, void *state) {
  SmallVector<StringRef> names;
  if (Triple(triple).isAArch64()) // Only this list has the aliases, such as apple-m1.
    AArch64::fillValidCPUArchList(names);
  else if (auto info = subtarget(triple, cpu, ""))
    for (const SubtargetSubTypeKV &known : info->getAllProcessorDescriptions())
      names.push_back(known.Key);
  for (StringRef name : names)
    send(sink, state, name);
}

extern "C" void hloc_cpu_features(const char *triple, const char *cpu, const char *features, Sink sink, void *state) {
  if (auto info = subtarget(triple, cpu, features))
    for (const SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
      send(sink, state, feature.Key);
}

extern "C" void hloc_feature_names(const char *triple, const char *cpu, Sink sink, void *state) {
  if (auto info = subtarget(triple, cpu, ""))
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures())
      send(sink, state, feature.Key);
}

// Reads the bodies of only those functions whose place in the module is marked in `keep`.
extern "C" LLVMModuleRef hloc_read_part(LLVMContextRef context, const char *bitcode, size_t length, const bool *keep) {
  auto module = getLazyBitcodeModule(MemoryBufferRef(StringRef(bitcode, length), ""), *unwrap(context));
  if (!module) {
    consumeError(module.takeError());
    return nullptr;
  }
  for (Function &function : **module)
    if (!*keep++ && !function.isDeclaration())
      function.deleteBody();
  if (Error error = (*module)->materializeAll()) {
    consumeError(std::move(error));
    return nullptr;
  }
  return wrap(module->release());
}

extern "C" void hloc_write_archive(int descriptor, const char *const *paths, size_t count, Sink sink, void *state) {
  std::vector<NewArchiveMember> members;
  for (size_t i = 0; i < count; i++) {
    auto member = NewArchiveMember::getFile(paths[i], /*Deterministic=*/true);
    if (!member)
      return send(sink, state, toString(member.takeError()));
    member->MemberName = member->MemberName.substr(member->MemberName.rfind('/') + 1);
    members.push_back(std::move(*member));
  }
  raw_fd_ostream out(descriptor, /*shouldClose=*/false);
  if (Error error = writeArchiveToStream(out, members, SymtabWritingMode::NormalSymtab,
                                         members[0].detectKindFromObject(), /*Deterministic=*/true, /*Thin=*/false))
    send(sink, state, toString(std::move(error)));
  out.flush();
  if (out.has_error())
    send(sink, state, out.error().message());
  out.clear_error();
}
