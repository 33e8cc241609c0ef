#include "jit/backend.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include "jit/emitter.h"

namespace softwarp::jit {
namespace {

void check(llvm::Error error) {
  if (error) throw std::runtime_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T unwrap(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

// Never destroyed, since kernels may run until the process ends.
llvm::orc::LLJIT& linker() {
  static llvm::orc::LLJIT* const instance = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    return unwrap(llvm::orc::LLJITBuilder()
                      .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                      .create())
        .release();
  }();
  return *instance;
}

// Making one costs more than compiling a small kernel, and it cannot be shared between threads.
llvm::TargetMachine& machine_for(Simd simd) {
  constexpr std::array kLevels = {"x86-64", "x86-64-v3", "x86-64-v4"};
  thread_local std::array<std::unique_ptr<llvm::TargetMachine>, kLevels.size()> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[static_cast<u8>(simd)];
  if (!machine) {
    llvm::orc::JITTargetMachineBuilder builder(linker().getTargetTriple());
    builder.setCPU(kLevels[static_cast<u8>(simd)]);
    builder.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    machine = unwrap(builder.createTargetMachine());
  }
  return *machine;
}

llvm::Function& declare_entry(llvm::Module& module) {
  static std::atomic<u64> count = 0;
  llvm::Type* pointer = llvm::PointerType::get(module.getContext(), 0);
  llvm::Type* index = llvm::Type::getInt32Ty(module.getContext());
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(index, {pointer, pointer, pointer, index}, false),
      llvm::Function::ExternalLinkage, "kernel" + llvm::Twine(++count), module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr(llvm::Attribute::NullPointerIsValid);  // it must fault, not vanish
  function->addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("min-legal-vector-width", "512");
  return *function;
}

// The PTX is already optimised, so these only tidy what the emitter leaves.
void optimise(llvm::Function& function, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::PromotePass());
  passes.addPass(llvm::EarlyCSEPass(/*UseMemorySSA=*/true));
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass(llvm::SimplifyCFGOptions().speculateBlocks(false)));
  passes.addPass(llvm::ADCEPass());
  passes.run(function, functions);
}

}  // namespace

MachineCode compile(const Plan& plan, Simd simd, isa::Decoder& decoder, Tables& tables) {
  llvm::TargetMachine& machine = machine_for(simd);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine.getTargetTriple().str());
  module.setDataLayout(machine.createDataLayout());
  llvm::Function& function = declare_entry(module);
  const std::string name = function.getName().str();

  Emitter emitter(plan, simd, decoder, tables, function);
  emit_kernel(emitter, function);
  if (llvm::verifyFunction(function, &llvm::errs())) throw std::logic_error("invalid LLVM IR");
  optimise(function, machine);

  auto object = unwrap(llvm::orc::SimpleCompiler(machine)(module));
  const llvm::orc::ResourceTrackerSP tracker = linker().getMainJITDylib().createResourceTracker();
  check(linker().addObjectFile(tracker, std::move(object)));
  return {
      std::shared_ptr<void>(nullptr, [tracker](void*) { llvm::consumeError(tracker->remove()); }),
      unwrap(linker().lookup(name)).toPtr<Entry>()};
}

}  // namespace softwarp::jit
