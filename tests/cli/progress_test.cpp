#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "shell.h"

namespace softwarp::cli {
namespace {

using Progress = Shell;

TEST_F(Progress, IsShownOnATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_GE(terminal, 0);
  ASSERT_EQ(unlockpt(terminal), 0);
  ASSERT_LT(terminal, 10) << "a shell can name only ten descriptors";

  // The kernel never ends, so the script stops it once the line has appeared.
  const Outcome outcome = sh(
      std::string("softwarp launch kernels.ptx wait_for --grid 3 --block 1 zeros:s32:1 2>") +
      ptsname(terminal) + " & timeout 60 head -c 24 <&" + std::to_string(terminal) + "; kill $!");
  close(terminal);
  EXPECT_THAT(outcome.out, ::testing::HasSubstr("0%  0 of 3 blocks"));
}

}  // namespace
}  // namespace softwarp::cli
