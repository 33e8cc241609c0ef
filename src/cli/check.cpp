// `softwarp check`: runs the program as a child, so as to outlive it and sum up its reports.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "cli/check_session.h"
#include "cli/trouble.h"

namespace softwarp::cli {
namespace {

constexpr int kStatusOfSignal = 128;  // plus its number, as in a shell

[[noreturn]] void become_program(const RunRequest& request, const sigset_t& signals) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  try {
    _exit(run(request));
  } catch (const std::exception& error) {
    fmt::print(stderr, "softwarp: {}\n", error.what());
  }
  _exit(kExitTrouble);
}

// Passes on the signals that other processes send. A terminal's reach the child by themselves.
int await(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
        signal.si_code != SI_KERNEL) {
      kill(child, signal.si_signo);
    }
  }
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  fmt::print(stderr, "softwarp: the program was ended by a signal: {}\n",
             strsignal(WTERMSIG(status)));
  return kStatusOfSignal + WTERMSIG(status);
}

}  // namespace

int run_checked(const RunRequest& request, const CheckOptions& options) {
  if (request.command.empty()) throw Trouble("check needs a program; see `softwarp check --help`");
  apply_settings(request.settings);
  CheckSession session(options);

  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    sigaddset(&awaited, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the child's status would be lost
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const pid_t child = fork();
  if (child < 0) throw Trouble("cannot start a process: {}", std::strerror(errno));
  if (child == 0) become_program(request, before);

  const int status = await(child, awaited);
  return session.finish() ? kExitFault : status;
}

}  // namespace softwarp::cli
