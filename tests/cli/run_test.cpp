// `softwarp run`, and the command line as a whole.
#include <csignal>

#include "shell.h"

namespace softwarp::cli {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

using CommandLine = Shell;
using RunCommand = Shell;

TEST_F(CommandLine, HasAVersionAndHelp) {
  EXPECT_THAT(output("softwarp --version"), MatchesRegex("softwarp [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(output("softwarp --help"), AllOf(HasSubstr("launch"), HasSubstr("inspect")));
  EXPECT_THAT(output("softwarp run --help"), HasSubstr("--engine"));
  EXPECT_THAT(output("softwarp launch --help"), HasSubstr("random:TYPE:SHAPE"));
}

TEST_F(CommandLine, MistakesEndWithStatus2) {
  EXPECT_THAT(refusal("softwarp"), HasSubstr("Usage"));
  EXPECT_THAT(refusal("softwarp frobnicate"), HasSubstr("'frobnicate' is not a command"));
  EXPECT_THAT(refusal("softwarp --stats run true"), HasSubstr("`softwarp run --help`"));
  EXPECT_THAT(refusal("softwarp run"), HasSubstr("needs a program"));
  EXPECT_THAT(refusal("softwarp run --fast true"), HasSubstr("--fast"));
  EXPECT_THAT(refusal("softwarp run --engine warp echo ran"), HasSubstr("interpreter"));
  EXPECT_THAT(refusal("SOFTWARP_THREADS=0 softwarp run echo ran"), HasSubstr("SOFTWARP_THREADS"));
  EXPECT_THAT(refusal("softwarp launch kernels.ptx saxpy --block 1"), HasSubstr("--grid"));
  EXPECT_THAT(refusal("softwarp inspect sample.ptx >/dev/full"), HasSubstr("No space left"));
}

TEST_F(RunCommand, StatusSignalsAndStreamsAreThePrograms) {
  const Outcome outcome = sh("echo in | softwarp run sh -c 'cat; echo err >&2; exit 42'");
  EXPECT_EQ(outcome.status, 42);
  EXPECT_EQ(outcome.out, "in\n");
  EXPECT_EQ(outcome.err, "err\n");
  EXPECT_EQ(sh("exec softwarp run sh -c 'kill -TERM $$'").status, -SIGTERM);
}

TEST_F(RunCommand, EverythingAfterTheProgramIsItsOwn) {
  EXPECT_EQ(output("softwarp run --threads 1 printf '<%s>' --help --engine -- '' '[a,b]' run"),
            "<--help><--engine><--><><[a,b]><run>");
  write("--stats", "#!/bin/sh\necho odd name\n");
  EXPECT_EQ(output("chmod +x ./--stats; PATH=$PATH:. softwarp run --arch=sm_90 -- --stats"),
            "odd name\n");
}

TEST_F(RunCommand, ExportsOnlyTheOptionsGiven) {
  EXPECT_EQ(output("SOFTWARP_THREADS=3 SOFTWARP_ENGINE=bad softwarp run --engine jit --stats env"
                   " | grep ^SOFTWARP_ | sort"),
            "SOFTWARP_ENGINE=jit\nSOFTWARP_STATS=1\nSOFTWARP_THREADS=3\n");
}

TEST_F(RunCommand, GivesClientsTheirOwnCachesUnlessTheUserHas) {
  EXPECT_THAT(output("unset PYCUDA_CACHE_DIR; NUMBA_CACHE_DIR=mine softwarp run"
                     " sh -c 'cd \"$PYCUDA_CACHE_DIR\" && echo $NUMBA_CACHE_DIR $PWD'"),
              MatchesRegex("mine /.*/cache/softwarp/clients/pycuda\n"));
}

TEST_F(RunCommand, NamesAFileForTinygradsCache) {
  EXPECT_THAT(output("unset CACHEDB; softwarp run printenv CACHEDB"),
              MatchesRegex("/.*/cache/softwarp/clients/tinygrad/cache.db\n"));
}

TEST_F(RunCommand, AsksCupyForPtxUnlessTheUserHasChosen) {
  const std::string show = " softwarp run printenv CUPY_COMPILE_WITH_PTX";
  EXPECT_EQ(output("unset CUPY_COMPILE_WITH_PTX;" + show), "1\n");
  EXPECT_EQ(output("CUPY_COMPILE_WITH_PTX=0" + show), "0\n");
}

TEST_F(RunCommand, AddsLineInformationOnlyWhereNvccMakesACubin) {
  output("ln -s \"$(command -v sh)\" nvcc");
  const auto flags = [&](const std::string& program, const std::string& options) {
    return output("NVCC_APPEND_FLAGS=-O1 softwarp run " + program +
                  " -c 'echo $NVCC_APPEND_FLAGS' sh " + options);
  };
  EXPECT_EQ(flags("./nvcc", "-cubin"), "-O1 -lineinfo\n");
  EXPECT_EQ(flags("./nvcc", "--cubin"), "-O1 -lineinfo\n");
  EXPECT_EQ(flags("./nvcc", "--device-c -I/env/cupy/_core/include"), "-O1 -lineinfo\n");
  EXPECT_EQ(flags("./nvcc", "--cubin -G"), "-O1\n");
  EXPECT_EQ(flags("./nvcc", "-I/usr/include"), "-O1\n");
  EXPECT_EQ(flags("sh", "-cubin"), "-O1\n");
}

TEST_F(RunCommand, LeavesTheFlagsOfOtherBuildsAlone) {
  EXPECT_EQ(output("unset NVCC_APPEND_FLAGS; softwarp run sh -c 'echo ${NVCC_APPEND_FLAGS-unset}'"),
            "unset\n");
}

TEST_F(RunCommand, PutsItsLibraryFirstEvenBesideAnotherDriver) {
  write("libcuda.so.1", "not a library");
  EXPECT_THAT(output("LD_LIBRARY_PATH=$PWD softwarp run printenv LD_LIBRARY_PATH"),
              MatchesRegex("/[^:]*/lib/softwarp:/[^:]*/work\n"));
  EXPECT_THAT(output("LD_LIBRARY_PATH= softwarp run printenv LD_LIBRARY_PATH"),
              MatchesRegex("/[^:]*/lib/softwarp\n"));
}

TEST_F(RunCommand, WorksFromACopyAndThroughALink) {
  EXPECT_THAT(
      output("mkdir -p 'new place/bin' && cp \"$TEST_BIN/softwarp\" 'new place/bin' &&"
             "cp -R \"$TEST_BIN/../lib\" 'new place' && ln -s 'new place/bin/softwarp' link &&"
             "./link run printenv LD_LIBRARY_PATH"),
      HasSubstr("/work/new place/lib/softwarp"));
}

TEST_F(RunCommand, FailsToStartAsAShellDoes) {
  EXPECT_THAT(refusal("softwarp run ./missing", 127), HasSubstr("./missing"));
  EXPECT_THAT(refusal("softwarp run ./sample.ptx", 126), HasSubstr("Permission denied"));
  EXPECT_THAT(refusal("touch app; chmod +x app; softwarp run app", 127), HasSubstr("write ./app"));
}

TEST_F(RunCommand, EveryBenchmarkAgreesWithItsTwin) {
  EXPECT_THAT(output("softwarp run \"$TEST_BIN/../bench/bench\" --runs 1"),
              HasSubstr("geometric mean"));
}

}  // namespace
}  // namespace softwarp::cli
