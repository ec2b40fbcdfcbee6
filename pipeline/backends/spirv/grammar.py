"""The numbers of the SPIR-V that Ruda writes, by the names that Khronos gives them."""


def _table(text: str) -> dict[str, int]:
    return {name: int(number) for name, number in (entry.split("=") for entry in text.split())}


OPCODES = _table("""
    Name=5 String=7 Line=8 Extension=10 ExtInstImport=11 ExtInst=12 MemoryModel=14 EntryPoint=15 ExecutionMode=16
    Capability=17 TypeVoid=19 TypeBool=20 TypeInt=21 TypeFloat=22 TypeVector=23 TypeArray=28 TypeRuntimeArray=29
    TypeStruct=30 TypePointer=32 TypeFunction=33 ConstantTrue=41 ConstantFalse=42 Constant=43 ConstantComposite=44
    ConstantNull=46 Function=54 FunctionEnd=56 Variable=59 Load=61 Store=62 AccessChain=65 Decorate=71 MemberDecorate=72
    CompositeConstruct=80 CompositeExtract=81 CompositeInsert=82 ConvertFToU=109 ConvertFToS=110 ConvertSToF=111
    ConvertUToF=112 UConvert=113 SConvert=114 FConvert=115 ConvertUToPtr=120 Bitcast=124 SNegate=126 FNegate=127
    IAdd=128 FAdd=129 ISub=130 FSub=131 IMul=132 FMul=133 UDiv=134 SDiv=135 FDiv=136 UMod=137 IAddCarry=149
    UMulExtended=151 SMulExtended=152 IsNan=156 LogicalEqual=164 LogicalNotEqual=165 LogicalOr=166 LogicalAnd=167
    LogicalNot=168 Select=169 IEqual=170 INotEqual=171 ULessThan=176 SLessThan=177 ULessThanEqual=178 SLessThanEqual=179
    FOrdEqual=180 FUnordNotEqual=183 FOrdLessThan=184 FOrdLessThanEqual=188 ShiftRightLogical=194
    ShiftRightArithmetic=195 ShiftLeftLogical=196 BitwiseOr=197 BitwiseXor=198 BitwiseAnd=199 BitFieldInsert=201
    BitCount=205 ControlBarrier=224 AtomicLoad=227 AtomicStore=228 AtomicExchange=229 AtomicCompareExchange=230
    AtomicIAdd=234 AtomicSMin=236 AtomicUMin=237 AtomicSMax=238 AtomicUMax=239 AtomicAnd=240 AtomicOr=241 AtomicXor=242
    Phi=245 LoopMerge=246 SelectionMerge=247 Label=248 Branch=249 BranchConditional=250 Return=253
    GroupNonUniformAll=334 GroupNonUniformAny=335 GroupNonUniformBallot=339 GroupNonUniformShuffle=345
    GroupNonUniformShuffleXor=346 GroupNonUniformShuffleUp=347 GroupNonUniformShuffleDown=348 GroupNonUniformIAdd=349
    GroupNonUniformSMin=353 GroupNonUniformUMin=354 GroupNonUniformSMax=356 GroupNonUniformUMax=357
    TypeCooperativeMatrixKHR=4456 CooperativeMatrixLoadKHR=4457 CooperativeMatrixStoreKHR=4458
    CooperativeMatrixMulAddKHR=4459 CooperativeMatrixLengthKHR=4460 AtomicFAddEXT=6035
""")

CAPABILITIES = _table("""
    Shader=1 Float16=9 Float64=10 Int64=11 Int64Atomics=12 Int16=22 Int8=39 GroupNonUniform=61 GroupNonUniformVote=62
    GroupNonUniformArithmetic=63 GroupNonUniformBallot=64 GroupNonUniformShuffle=65 GroupNonUniformShuffleRelative=66
    WorkgroupMemoryExplicitLayoutKHR=4428 WorkgroupMemoryExplicitLayout8BitAccessKHR=4429
    WorkgroupMemoryExplicitLayout16BitAccessKHR=4430 StorageBuffer16BitAccess=4433 StorageBuffer8BitAccess=4448
    DenormPreserve=4464 SignedZeroInfNanPreserve=4466 RoundingModeRTE=4467 BFloat16TypeKHR=5116
    BFloat16CooperativeMatrixKHR=5118 VulkanMemoryModel=5345 PhysicalStorageBufferAddresses=5347
    CooperativeMatrixKHR=6022 AtomicFloat32AddEXT=6033 AtomicFloat64AddEXT=6034
""")

GLSL = _table("""
    RoundEven=2 Trunc=3 FAbs=4 SAbs=5 Floor=8 Ceil=9 Sin=13 Cos=14 Exp2=29 Log2=30 Sqrt=31 InverseSqrt=32 UMin=38
    SMin=39 UMax=41 SMax=42 FClamp=43 Fma=50 FindUMsb=75
""")
"""The extended instructions of GLSL.std.450."""

ENUMERANTS = GLSL | _table("""
    PhysicalStorageBuffer64=5348 Vulkan=3 GLCompute=5 LocalSize=17 DenormPreserve=4459 SignedZeroInfNanPreserve=4461
    RoundingModeRTE=4462 MaximallyReconvergesKHR=6023 Input=1 Workgroup=4 Private=6 Function=7 PushConstant=9
    PhysicalStorageBuffer=5349 Block=2 ArrayStride=6 BuiltIn=11 Restrict=19 Aliased=20 NonWritable=24 Offset=35
    NoContraction=42 WorkgroupId=26 LocalInvocationId=27 SubgroupId=40 SubgroupLocalInvocationId=41 None=0 Aligned=2
    MakePointerAvailable=8 MakePointerVisible=16 NonPrivatePointer=32 DontUnroll=2 Reduce=0
    BFloat16KHR=0 MatrixASignedComponentsKHR=1 MatrixBSignedComponentsKHR=2 MatrixCSignedComponentsKHR=4
    MatrixResultSignedComponentsKHR=8
""")

EXTENSIONS = {
    "WorkgroupMemoryExplicitLayoutKHR": "SPV_KHR_workgroup_memory_explicit_layout",
    "BFloat16TypeKHR": "SPV_KHR_bfloat16",
    "CooperativeMatrixKHR": "SPV_KHR_cooperative_matrix",
    "AtomicFloat32AddEXT": "SPV_EXT_shader_atomic_float_add",
    "AtomicFloat64AddEXT": "SPV_EXT_shader_atomic_float_add",
}
"""Of the capabilities that SPIR-V 1.5 does not have itself."""
