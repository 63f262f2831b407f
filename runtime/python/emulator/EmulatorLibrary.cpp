//===- EmulatorLibrary.cpp - The emulator, as a library to load -----------===//

#include "opk/Emulator/Emulator.h"
#include "opk/internal/driver.h"

/// Makes an emulator that runs any module, and lasts as long as the process.
extern "C" const opk_driver *opk_emulator() {
  auto *emulator =
      new opk::Emulator({.architecture = opk::driver::kAnyArchitecture});
  return &emulator->getDriver();
}
