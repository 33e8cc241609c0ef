// The whole command, exported by the library so that the executable needs no copy of it.
#pragma once

extern "C" __attribute__((visibility("default"))) int softwarp_main(int argc, char** argv);
