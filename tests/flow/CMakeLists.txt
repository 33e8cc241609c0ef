softwarp_test(flow softwarp_flow)
