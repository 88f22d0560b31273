// What profiles need: to know a function again in a later build, and to link the profiler.
#include "shim.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/MD5.h"

using namespace llvm;

extern "C" {

// A digest of what a function computes. Debug information has no part in it, and neither have the constants that go to
// other files' functions, among which are the source's lines and path.
uint64_t hedra_fingerprint(Function *function, Text salt) {
  MD5 digest;
  auto add = [&](uint64_t number) { digest.update(ArrayRef(reinterpret_cast<uint8_t *>(&number), sizeof number)); };
  DenseMap<const Value *, uint64_t> numbers;
  auto number = [&](const Value *value) { return numbers.try_emplace(value, numbers.size()).first->second; };
  digest.update(StringRef(salt));
  for (Instruction &instruction : instructions(function)) {
    if (instruction.isDebugOrPseudoInst()) continue;
    add(number(&instruction)), add(instruction.getOpcode()), add(instruction.getType()->getScalarSizeInBits());
    if (auto *comparison = dyn_cast<CmpInst>(&instruction)) add(comparison->getPredicate());
    auto *call = dyn_cast<CallBase>(&instruction);
    Function *callee = call ? call->getCalledFunction() : nullptr;
    bool leavesFile = callee && callee->isDeclaration() && !callee->isIntrinsic();
    if (callee && callee->isDeclaration()) digest.update(callee->getName());
    for (Value *operand : instruction.operands()) {
      if (leavesFile && isa<Constant>(operand)) continue;
      if (auto *integer = dyn_cast<ConstantInt>(operand)) add(integer->getValue().getLimitedValue());
      else if (auto *real = dyn_cast<ConstantFP>(operand)) add(real->getValue().bitcastToAPInt().getLimitedValue());
      else if (!isa<Constant, MetadataAsValue>(operand)) add(number(operand));
    }
  }
  return digest.final().low();
}

// Adds all of some bitcode to a module, for that module's target. Returns whether it could.
bool hedra_link(Module *module, Text bitcode) {
  auto added = parseBitcodeFile(MemoryBufferRef(bitcode, "profiler"), module->getContext());
  if (!added) return consumeError(added.takeError()), false;
  (*added)->setTargetTriple(module->getTargetTriple());
  (*added)->setDataLayout(module->getDataLayout());
  while (!(*added)->named_metadata_empty()) (*added)->eraseNamedMetadata(&*(*added)->named_metadata_begin());
  for (Function &function : **added) {
    for (auto key : {"target-cpu", "target-features", "tune-cpu", "min-legal-vector-width"}) function.removeFnAttr(key);
    if (!function.isDeclaration()) function.addFnAttr("hedra.replaced");
  }
  return !Linker::linkModules(*module, std::move(*added));
}
}
