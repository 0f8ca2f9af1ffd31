// A setting that is missing becomes 0, and is copied three times before anything divides by it.
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

struct Settings {
  int retries;
  int workers;
  int timeout;
};

struct Stage {
  const char* name;
  Settings settings;
};

int lookup(const std::map<std::string, int>& file, const std::string& key) {
  auto found = file.find(key);
  if (found == file.end()) return 0;
  return found->second;
}

Settings load(const std::map<std::string, int>& file) {
  Settings settings;
  settings.retries = lookup(file, "retries");
  settings.workers = lookup(file, "workers");
  settings.timeout = lookup(file, "timeout");
  return settings;
}

int share(int jobs, int workers) {
  return jobs / workers;
}

int main() {
  Settings loaded = load({{"retries", 3}, {"worker", 4}, {"timeout", 30}});
  Stage first{"parse", {}};
  std::memcpy(&first.settings, &loaded, sizeof loaded);
  std::vector<Stage> stages;
  stages.push_back(first);
  for (const char* name : {"check", "build", "link", "test"}) stages.push_back({name, {1, 2, 3}});
  std::printf("%d jobs each\n", share(100, stages[0].settings.workers));
}
