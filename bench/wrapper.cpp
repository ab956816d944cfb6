/* Google Benchmark for C programs whose benchmarks take their own times. */
#include "bench/wrapper.h"

#include <benchmark/benchmark.h>
#include <cerrno>
#include <ostream>
#include <string>
#include <vector>

struct bench_state {
    benchmark::State *run;
};

namespace
{

/* Google Benchmark never asks whether its file took what it wrote. */
template <class Reporter> struct checked : Reporter {
    using Reporter::Reporter;
    int error = 0;

    void check()
    {
        if (!this->GetOutputStream().flush() && !error)
            error = errno ? errno : EIO;
    }

    bool ReportContext(const typename Reporter::Context &context) override
    {
        bool go_on = Reporter::ReportContext(context);
        check();
        return go_on;
    }

    void ReportRuns(const std::vector<typename Reporter::Run> &runs) override
    {
        Reporter::ReportRuns(runs);
        check();
    }

    void Finalize() override
    {
        Reporter::Finalize();
        check();
    }
};

} // namespace

void bench_initialize(int *argc, char **argv, void (*help)(void))
{
    benchmark::Initialize(argc, argv, help);
}

void bench_print_flags(void)
{
    benchmark::PrintDefaultHelp();
}

void bench_add_context(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

void bench_register(const char *name, void (*function)(bench_state *state, void *context), void *context)
{
    auto body = [=](benchmark::State &run) {
        bench_state state = {&run};
        function(&state, context);
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps the benchmark
    benchmark::RegisterBenchmark(name, body)->Iterations(1)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

size_t bench_run(const char *file_format, int *error)
{
    checked<benchmark::JSONReporter> json;
    checked<benchmark::ConsoleReporter> text(benchmark::ConsoleReporter::OO_None);
    benchmark::BenchmarkReporter *file = nullptr;
    if (file_format)
        file =
            std::string(file_format) == "json" ? static_cast<benchmark::BenchmarkReporter *>(&json) : &text;
    /* Each of these chooses all, but for them the library copies its whole list once for every benchmark. */
    std::string filter = benchmark::GetBenchmarkFilter();
    if (filter.empty() || filter == "all" || filter == ".")
        filter = "^.";
    size_t count = benchmark::RunSpecifiedBenchmarks(nullptr, file, filter);
    *error = json.error ? json.error : text.error;
    benchmark::Shutdown();
    return count;
}

void bench_counter(bench_state *state, const char *name, double value)
{
    state->run->counters[name] = value;
}

void bench_report(bench_state *state, double seconds, const char *label)
{
    while (state->run->KeepRunning())
        state->run->SetIterationTime(seconds);
    state->run->SetLabel(label);
}

/* Before version 1.8, the only way to skip is with an error. */
void bench_skip(bench_state *state, const char *reason)
{
    std::string message = std::string("skipped: ") + reason;
#ifdef BENCH_CAN_SKIP
    state->run->SkipWithMessage(message);
#else
    state->run->SkipWithError(message.c_str());
#endif
}

void bench_fail(bench_state *state, const char *reason)
{
    state->run->SkipWithError(reason);
}
