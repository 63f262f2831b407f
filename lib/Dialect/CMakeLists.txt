opk_add_library(
  OpkDialect
  Opk/LinearAlgebra.cpp
  Opk/Maps.cpp
  Opk/Movement.cpp
  Opk/Norms.cpp
  Opk/OpkDialect.cpp
  Opk/OpkOps.cpp
  Opk/Program.cpp
  Opk/Reductions.cpp
  Opk/RegionOps.cpp
  Opk/Scans.cpp
  Opk/ShapeBuilder.cpp
  Opk/Statistics.cpp
  LINK OpkSupport MLIRFuncDialect MLIRTensorDialect)

opk_add_library(
  OpkPlanDialect Plan/HostValues.cpp Plan/PlanOps.cpp
  LINK OpkSupport MLIRGPUDialect MLIRLLVMDialect MLIRMemRefDialect)

opk_add_library(
  OpkKernelDialect Kernel/AccessPattern.cpp Kernel/Dependences.cpp
  Kernel/KernelDialect.cpp Kernel/KernelOps.cpp Kernel/Reducer.cpp Kernel/Schedule.cpp
  LINK OpkPlanDialect MLIRVectorDialect)
