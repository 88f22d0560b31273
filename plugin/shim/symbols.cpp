// Functions as a whole: their attributes, and the names through which new code reaches libraries.
#include "shim.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

static StringRef nameOf(Attribute attribute) {
  return attribute.isStringAttribute() ? attribute.getKindAsString()
                                       : Attribute::getNameFromAttrKind(attribute.getKindAsEnum());
}

extern "C" {

// One name a line. The text lasts until the thread's next call.
Text hedra_attribute_names(LLVMValueRef function) {
  static thread_local std::string names;
  names.clear();
  for (Attribute attribute : unwrap<Function>(function)->getAttributes().getFnAttrs())
    names.append(nameOf(attribute).str()).push_back('\n');
  return textOf(names);
}

void hedra_copy_attribute(LLVMValueRef function, LLVMValueRef from, Text name) {
  for (Attribute attribute : unwrap<Function>(from)->getAttributes().getFnAttrs())
    if (nameOf(attribute) == StringRef(name)) unwrap<Function>(function)->addFnAttr(attribute);
}

// Gives a new function its parent's section and a debug scope. It joins no comdat: the linker may drop the parent's,
// and keep a caller that the parent was inlined into.
void hedra_place_beside(LLVMValueRef value, LLVMValueRef parentValue, unsigned line) {
  auto *function = unwrap<Function>(value), *parent = unwrap<Function>(parentValue);
  function->setSection(parent->getSection());
  function->setPartition(parent->getPartition());
  if (DISubprogram *scope = parent->getSubprogram()) {
    DIBuilder debug(*function->getParent(), true, scope->getUnit());
    auto flags = DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit;
    auto *type = debug.createSubroutineType(debug.getOrCreateTypeArray({}));
    function->setSubprogram(debug.createFunction(scope->getFile(), function->getName(), "", scope->getFile(), line,
                                                 type, line, DINode::FlagArtificial, flags));
    debug.finalizeSubprogram(function->getSubprogram());
  }
}

// Whether a block belongs to a handler that runs as a function of its own, as on Windows.
bool hedra_is_in_funclet(LLVMBasicBlockRef reference) {
  BasicBlock *block = unwrap(reference);
  Function *function = block->getParent();
  if (!function->hasPersonalityFn() || !isScopedEHPersonality(classifyEHPersonality(function->getPersonalityFn())))
    return false;
  ColorVector colors = colorEHFunclets(*function).lookup(block);
  return colors.size() != 1 || colors.front() != &function->getEntryBlock();
}

bool hedra_is_kernel_code(LLVMModuleRef module) { return unwrap(module)->getCodeModel() == CodeModel::Kernel; }

// Whether a name can stand for a library's function. The module may declare just that, or have something private of
// that name which can take another.
bool hedra_can_import(LLVMModuleRef reference, Text name, LLVMTypeRef signature) {
  Module *module = unwrap(reference);
  GlobalValue *known = module->getNamedValue(name);
  if (!known) return true;
  if (known->hasLocalLinkage()) {
    SmallVector<GlobalValue *> namedInAssembly;
    for (bool compilerOnly : {false, true}) collectUsedGlobalVariables(*module, namedInAssembly, compilerOnly);
    return !is_contained(namedInAssembly, known) && !StringRef(module->getModuleInlineAsm()).contains(name);
  }
  auto *function = dyn_cast<Function>(known);
  if (!function || !function->isDeclarationForLinker()) return false;
  FunctionType *declared = function->getFunctionType();
  return declared == unwrap(signature) || (declared->isVarArg() && declared->getNumParams() == 0);
}

// A library's function. With `weak` it is null in a program that lacks it, unless the module needs it anyway.
LLVMValueRef hedra_import(LLVMModuleRef reference, Text name, LLVMTypeRef signature, bool weak) {
  Module *module = unwrap(reference);
  GlobalValue *known = module->getNamedValue(name);
  if (known && known->hasLocalLinkage()) known->setName(StringRef(name) + ".local"), known = nullptr;
  auto linkage = weak ? GlobalValue::ExternalWeakLinkage : GlobalValue::ExternalLinkage;
  if (!known) return wrap(Function::Create(unwrap<FunctionType>(signature), linkage, StringRef(name), module));
  if (!weak && known->hasExternalWeakLinkage()) known->setLinkage(linkage);
  return wrap(known);
}

// No pass changes a naked function or draws conclusions from its body, and its code starts with the prologue's bytes.
void hedra_set_machine_code(LLVMValueRef value, Text bytes) {
  auto *function = unwrap<Function>(value);
  function->addFnAttr(Attribute::Naked);
  function->setPrologueData(ConstantDataArray::getString(function->getContext(), bytes, false));
}

void hedra_run_at_start(LLVMValueRef function) {
  appendToGlobalCtors(*unwrap<Function>(function)->getParent(), unwrap<Function>(function), 101);
}

void hedra_run_at_exit(LLVMValueRef function) {
  appendToGlobalDtors(*unwrap<Function>(function)->getParent(), unwrap<Function>(function), 65535);
}
}
