#include "entry.h"

int main(int argc, char** argv) { return softwarp_main(argc, argv); }
