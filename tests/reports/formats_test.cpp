#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "reports/charts/binning.hpp"
#include "reports/charts/chart_data.hpp"
#include "reports/charts/charts.hpp"
#include "reports/charts/plot.hpp"
#include "reports/formats/csv.hpp"
#include "reports/formats/html.hpp"
#include "reports/formats/markdown.hpp"
#include "reports/formats/text.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using namespace testing;

std::vector<std::string> get_tick_labels(const Axis& axis, const std::vector<double>& values) {
    const AxisScale scale(axis, values);
    std::vector<std::string> labels;
    for (const auto& tick : scale.get_ticks()) {
        labels.push_back(tick.label);
    }
    return labels;
}

TEST(Csv, EscapesFormulasButNotNumbers) {
    EXPECT_EQ(format_csv_line({"=1+1", "+a", "-a", "@a", " =a", "-2+3", "-inf"}),
              "'=1+1,'+a,'-a,'@a,' =a,'-2+3,'-inf\n");
    EXPECT_EQ(format_csv_line({"", "-1.5", "-1e-3", "55.3", "a=b", ""}), ",-1.5,-1e-3,55.3,a=b,\n");
    EXPECT_EQ(format_csv_line({"a,\"b\"", "a;=b", "\t=a\r\n"}), "\"a,\"\"b\"\"\",\"a;=b\",?=a??\n");
}

TEST(SanitizeText, ReplacesInvalidUtf8AndLineSeparators) {
    EXPECT_EQ(sanitize_text("µs 节点 😀"), "µs 节点 😀");
    // Invalid byte, overlong '<', lone surrogate, U+FFFF, line separator, truncated sequence.
    EXPECT_EQ(sanitize_text("\xFF|\xC0\xBC|\xED\xA0\x80|\xEF\xBF\xBF|\xE2\x80\xA8|\xE8\x8A"),
              "?|?|?|?|?|??");
}

TEST(Formats, RenderPercentageColumnWithItsValue) {
    Section section{"Rates", "GB/s", {{{"", Align::left}, {"in"}, {}}, {{"gpu0", "55.3", "88%"}}}};
    section.table.rows[0][1].shade_intensity = 0.5;
    EXPECT_EQ(to_markdown("A", {section}),
              "# A\n\n## Rates\n\nGB/s\n\n|  | in |\n| :-- | --: |\n| gpu0 | 55.3 (88%) |\n");
    EXPECT_THAT(to_html("A", {section}),
                AllOf(HasSubstr(R"(<th colspan="2">in</th>)"),
                      HasSubstr(R"(<td class="share" style="--heat:0.50">88%</td>)")));
}

TEST(Formats, OmitSectionWithOnlyUnsupportedFigures) {
    const Document document{{.title = "Lines", .figures = {LineChart{}}},
                            {.title = "Spread", .figures = {Histogram{.values = {1, 1, 9}}}}};
    for (const auto& text : {to_text(document, false), to_markdown("A", document)}) {
        EXPECT_THAT(text, AllOf(Not(HasSubstr("Lines")), ContainsRegex("1 to 2 +2 #{40}\n"),
                                ContainsRegex("9 to 10 +1 #{20}\n")));
    }
    EXPECT_THAT(to_html("A", document), HasSubstr("Lines"));
}

TEST(Markdown, EscapesListMarkersLinksAndMentions) {
    EXPECT_EQ(to_markdown("A", {{.notes = {"- a", "1. b", "http://c www.d @e #1 _f_ g_h"}}}),
              "# A\n\n\\- a\n\n1\\. b\n\nhttp\\://c www\\.d \\@e \\#1 \\_f\\_ g_h\n");
}

TEST(AxisScale, ProducesRoundTicks) {
    EXPECT_THAT(get_tick_labels({.includes_zero = true}, {55, 63}),
                ElementsAre("0", "20", "40", "60", "80"));
    EXPECT_THAT(get_tick_labels({.scale = ScaleType::log}, {0.003, 63}),
                ElementsAre("0.01", "0.1", "1", "10", "100"));
    EXPECT_THAT(get_tick_labels({"", ScaleType::log, TickFormat::bytes}, {8, 1 << 28}),
                ElementsAre("32 B", "1 KiB", "32 KiB", "1 MiB", "32 MiB"));
    EXPECT_THAT(get_tick_labels({.tick_format = TickFormat::date}, {1, 4 * 86400}),
                ElementsAre("02 Jan", "03 Jan", "04 Jan", "05 Jan"));
    EXPECT_NEAR(AxisScale({.scale = ScaleType::log}, {1, 90}).normalize_value(10), 0.5, 1e-9);
}

TEST(Charts, RenderExtremeAndNonFiniteValues) {
    constexpr double max_double = std::numeric_limits<double>::max();
    const std::vector<std::vector<double>> value_sets{
        {}, {0}, {5, 5}, {-3, 0, 3}, {NAN, INFINITY, 1}, {1e-300, 1e15}, {-max_double, max_double}};
    for (const auto& values : value_sets) {
        Curve curve{"a"};
        BarChart bar_chart;
        for (const double value : values) {
            curve.points.push_back({value, value});
            bar_chart.bars.push_back({"a", value, value, "b"});
        }
        auto svg = to_svg(Histogram{.values = values}) + to_svg(bar_chart);
        for (const auto tick_format : {TickFormat::number, TickFormat::bytes, TickFormat::date}) {
            svg += to_svg(LineChart{"",
                                    {"", ScaleType::linear, tick_format},
                                    {"", ScaleType::log, tick_format},
                                    {curve}});
        }
        EXPECT_THAT(svg, Not(AnyOf(HasSubstr("nan"), HasSubstr("inf")))) << PrintToString(values);
        EXPECT_LT(svg.size(), 50'000);
    }
}

TEST(Charts, LargeHeatMapPreservesSingleLowValue) {
    HeatMap heat_map{.row_labels = {1000, "node"}, .column_labels = {1000, "node"}};
    heat_map.values.assign(1'000'000, 24.0);
    heat_map.values[123 * 1000 + 987] = 3;
    const HeatMapBlocks blocks(heat_map, 100);
    EXPECT_EQ(blocks.rows[12][98], 3);
    EXPECT_EQ(blocks.rows[12][97], 24);
    EXPECT_LT(to_svg(heat_map).size(), 20'000);
}

TEST(Charts, OutlierCurveKeepsItsLabel) {
    LineChart chart{.curves = {8, {"typical", {{0, 55}, {1, 55}}}}};
    chart.curves[6] = {"outlier", {{0, 55}, {1, 27}}};
    highlight_outlier_curves(chart);
    EXPECT_EQ(chart.curves.front().name, "outlier");
    EXPECT_EQ(std::ranges::count(chart.curves, true, &Curve::is_background), 6);
}

}  // namespace
}  // namespace linkmeter
