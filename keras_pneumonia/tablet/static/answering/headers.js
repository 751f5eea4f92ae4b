export const acceptsAge = () => true; export function headerObjection() {}
