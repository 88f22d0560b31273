// Puts the routines of runtime/ into the code that calls them.
#include "shim.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

// Inlines each call of a declared routine whose name has the prefix. So it takes on its caller's target, section and
// instrumentation, and leaves no symbol behind. Returns whether all went well.
extern "C" bool hedra_inline_runtime(LLVMModuleRef target, Text prefix, Text bitcode) {
  Module &module = *unwrap(target);
  SmallVector<Function *> called;
  for (Function &function : module)
    if (function.isDeclaration() && function.getName().starts_with(prefix)) called.push_back(&function);
  if (called.empty()) return true;

  // LLVM's linker would walk the whole module each time. These need only strings and intrinsics, which move over.
  auto runtime = getLazyBitcodeModule(MemoryBufferRef(bitcode, "runtime"), module.getContext());
  if (!runtime) return consumeError(runtime.takeError()), false;
  for (Function *&declared : called) {
    Function *routine = (*runtime)->getFunction(declared->getName());
    if (!routine || routine->getFunctionType() != declared->getFunctionType()) return false;
    if (errorToBool(routine->materialize())) return false;
    declared->replaceAllUsesWith(routine);
    std::exchange(declared, routine)->eraseFromParent();
  }
  for (Function &intrinsic : **runtime)
    if (intrinsic.isIntrinsic() && !intrinsic.use_empty())
      intrinsic.replaceAllUsesWith(module.getOrInsertFunction(intrinsic.getName(), intrinsic.getFunctionType()).getCallee());
  for (GlobalVariable &text : make_early_inc_range((*runtime)->globals()))
    if (!text.use_empty()) text.removeFromParent(), module.insertGlobalVariable(&text);

  for (Function *routine : called) {
    routine->removeFromParent();
    module.getFunctionList().push_back(routine);
#if LLVM_VERSION_MAJOR < 21
    routine->setIsNewDbgInfoFormat(module.IsNewDbgInfoFormat);
#endif
    while (!routine->use_empty()) {
      InlineFunctionInfo info;
      if (!InlineFunction(*cast<CallBase>(routine->user_back()), info).isSuccess()) return false;
    }
    routine->eraseFromParent();
  }
  return true;
}
