#pragma once

#include <string>
#include <vector>

#include "reports/topology/diagram.hpp"

// The steps of `build_diagram`.

namespace linkmeter {

/// A box that is not yet positioned, the links to its parent box, and its children, which are drawn
/// in a row above it and a row below it.
struct BoxTree {
    Box box;
    std::vector<const Link*> parent_links;
    std::vector<BoxTree> children_above;
    std::vector<BoxTree> children_below;
};

/// Builds one tree per package, then one per host bridge that several packages share.
std::vector<BoxTree> build_box_trees(const Machine& machine);

/// Makes a vertical edge from `top` to `bottom`, with its label at the lower right.
DiagramEdge make_vertical_edge(std::vector<const Link*> links, Point top, double bottom);

/// Adds the links between GPUs below their boxes, and increases the diagram's height to fit.
void add_gpu_edges(Diagram& diagram, const Machine& machine);

/// The vertical gap between rows of boxes, which contains the edge labels.
inline constexpr double diagram_row_gap = 46;

}  // namespace linkmeter
