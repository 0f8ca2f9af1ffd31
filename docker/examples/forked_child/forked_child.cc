// A print server forks a worker for each batch of jobs. The worker crashes, and the server exits 0.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

struct Printer {
  std::string name;
  int pages_printed;
};

struct Job {
  std::string title;
  int pages;
};

class Worker {
 public:
  explicit Worker(Printer* assigned) : printer(assigned) {}

  void run(const std::vector<Job>& batch) {
    for (const Job& job : batch) {
      if (job.pages == 0) {
        release_printer();
        continue;
      }
      print(job);
    }
  }

 private:
  void release_printer() {
    printer = nullptr;
  }

  void print(const Job& job) {
    printer->pages_printed += job.pages;
    std::printf("printed %s on %s\n", job.title.c_str(), printer->name.c_str());
  }

  Printer* printer;
};

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Printer laser{"laser", 0};
  const std::vector<Job> batch{{"invoice", 2}, {"manual", 40}, {"blank", 0}, {"letter", 1}};

  pid_t child = fork();
  if (child == 0) {
    Worker worker(&laser);
    worker.run(batch);
    _exit(0);
  }

  int status = 0;
  waitpid(child, &status, 0);
  std::puts(status == 0 ? "batch done" : "the worker was lost");
  return 0;
}
