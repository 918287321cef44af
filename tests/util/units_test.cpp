#include "util/units.hpp"

#include <gmock/gmock.h>

#include "model/cpu_set.hpp"
#include "util/errors.hpp"
#include "util/statistics.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::ElementsAre;

TEST(Sizes, AllPrefixesAreBinary) {
    for (const auto* text : {"64MiB", "64 MiB", "64m", "64MB", " 64mi ", "65536k", "67108864"}) {
        EXPECT_EQ(parse_size(text), 67'108'864U) << text;
    }
    EXPECT_EQ(parse_size("1.5G"), 1'610'612'736U);
}

TEST(Sizes, RejectsNonPositiveAndFractionalBytes) {
    for (const auto* text : {"", "0", "-4k", "1.5", "MiB", "4 apples", "1e3", "2TiB", "1,5k"}) {
        EXPECT_THROW(parse_size(text), InputError) << text;
    }
}

TEST(Sizes, ClampsOutOfRangeValues) {
    EXPECT_EQ(clamp_to_bytes(4096.7), 4096U);
    EXPECT_EQ(clamp_to_bytes(-5), 0U);
    EXPECT_EQ(format_size(clamp_to_bytes(1e300)), "8 EiB");
}

TEST(Sizes, RangesDoubleAndIncludeUpperBound) {
    EXPECT_THAT(parse_sizes("64b, 1k..5k,2k"), ElementsAre(64, 1024, 2048, 4096, 5120));
    EXPECT_THROW(parse_sizes("1m..1k"), InputError);
    EXPECT_THROW(parse_sizes("1k.."), InputError);
    EXPECT_THROW(parse_sizes(","), InputError);
}

TEST(Sizes, PrintInTheLargestUnit) {
    EXPECT_EQ(format_size(8), "8 B");
    EXPECT_EQ(format_size(64 * MiB), "64 MiB");
    EXPECT_EQ(format_size(1536 * MiB), "1.5 GiB");
}

TEST(FormatValue, UsesThreeDigitsAndThousandsSeparators) {
    EXPECT_EQ(format_value(0.00512), "0.00512");
    EXPECT_EQ(format_value(5.123), "5.12");
    EXPECT_EQ(format_value(55.34), "55.3");
    EXPECT_EQ(format_value(99.96), "100");
    EXPECT_EQ(format_value(1234567.2), "1,234,567");
}

TEST(Durations, DefaultUnitIsSeconds) {
    EXPECT_DOUBLE_EQ(parse_seconds("20"), 20);
    EXPECT_DOUBLE_EQ(parse_seconds("500ms"), 0.5);
    EXPECT_DOUBLE_EQ(parse_seconds("10 m"), 600);
    EXPECT_THROW(parse_seconds("0s"), InputError);
    EXPECT_THROW(parse_seconds("soon"), InputError);
}

TEST(CpuSets, UseKernelListFormat) {
    EXPECT_THAT(parse_cpu_set("8,0-2").ids, ElementsAre(0, 1, 2, 8));
    EXPECT_EQ(to_string(CpuSet{{0, 1, 2, 8, 10, 11}}), "0-2,8,10-11");
    EXPECT_THROW(parse_cpu_set("3-1"), InputError);
    EXPECT_THROW(parse_cpu_set("0-2000000000"), InputError);
}

TEST(Quantiles, Interpolate) {
    EXPECT_DOUBLE_EQ(compute_median({4, 1, 3, 2}), 2.5);
    EXPECT_DOUBLE_EQ(compute_quantile({10, 20, 30}, 0.25), 15);
}

TEST(Text, SanitizeReplacesOnlyControlCharacters) {
    EXPECT_EQ(sanitize_text("a\033[2Jb\nc\xC2\x9B"
                            "d é"),
              "a?[2Jb?c?d é");
}

}  // namespace
}  // namespace linkmeter
